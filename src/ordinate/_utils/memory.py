"""Keeps the allocator from returning scratch space to the system between one pass and the next."""

from functools import cache

import numpy as np


@cache
def reuse_freed_memory() -> None:
    """glibc keeps twice as much freed memory as the largest block that it has seen freed, up to 32 MB (mallopt(3)).

    Until then it faults each pass's arrays in afresh, which can take as long as the pass. Elsewhere this does nothing.
    """
    np.empty(30 * 2**20, np.uint8)
