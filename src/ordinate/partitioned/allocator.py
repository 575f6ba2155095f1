"""Dask starts workers with glibc told to hand back freed memory at once, which doubles the time of a pass."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_USUAL_MMAP_BYTES, _KEPT_BYTES = 2**17, 2**25


@cache
def _glibc() -> Any:
    return ctypes.CDLL(None) if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc" else None


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Lets each block of rows reuse the last one's memory, then puts the worker's settings back."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdecimal() or "MALLOC_MMAP_THRESHOLD_" in os.environ or _glibc() is None:
        yield
        return
    _glibc().mallopt(_TRIM_THRESHOLD, 2 * _KEPT_BYTES)
    _glibc().mallopt(_MMAP_THRESHOLD, _KEPT_BYTES)
    try:
        yield
    finally:
        _glibc().mallopt(_TRIM_THRESHOLD, int(trim))
        _glibc().mallopt(_MMAP_THRESHOLD, _USUAL_MMAP_BYTES)
