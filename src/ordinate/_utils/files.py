"""Writes a file whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ordinate.errors import InputError


def require_writable(path: str | os.PathLike[str]) -> None:
    if Path(path).is_dir():
        raise InputError(f"Cannot write {str(path)!r}: it is a folder. Give a file name.")
    if not Path(path).absolute().parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: its folder does not exist. Create it first.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well."""
    require_writable(path)
    is_descriptor = re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", os.path.abspath(path))
    if is_descriptor or (Path(path).exists() and not Path(path).is_file()):
        # A device or pipe must be added to and not replaced, as must the file that /dev/stdout is redirected to.
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
