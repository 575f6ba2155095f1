"""Runs NumPy work on several threads, each with a single-threaded BLAS."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from operator import add
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

# More threads than this would only queue for the interpreter lock.
_MOST_THREADS = 8


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as threads do not survive a fork. New threads take a while to find a free core."""
    return ThreadPoolExecutor(_MOST_THREADS, "ordinate")


class _BlasLimit:
    """BLAS's thread count is global, and only the thread that lowered it can be sure to restore it."""

    lock, threads, is_lowered = Lock(), 1, False


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Yields the number of threads that BLAS was allowed, which is how users and joblib set our limit."""
    with _BlasLimit.lock:
        limiter = None
        if not _BlasLimit.is_lowered:
            _BlasLimit.threads = min((library.num_threads for library in _blas().lib_controllers), default=1)
            limiter, _BlasLimit.is_lowered = _blas().limit(limits=1), True
    try:
        yield min(_BlasLimit.threads, _MOST_THREADS)
    finally:
        if limiter:
            with _BlasLimit.lock:
                limiter.restore_original_limits()
                _BlasLimit.is_lowered = False


def product(left: Any, right: Any) -> Any:
    """left @ right, letting other threads run: `@` keeps the interpreter lock when its result is small."""
    if all(isinstance(side, np.ndarray) and side.flags.forc for side in (left, right)):
        return np.dot(left, right)
    return left @ right


def map_shares[Item, Result](
    function: Callable[[Sequence[Item]], Result], items: Sequence[Item]
) -> list[Result]:
    """`function` of each thread's contiguous share of the items, in order."""
    if len(items) < 2:
        return [function(items)]
    with single_threaded_blas() as allowed:
        count = min(allowed, len(items))
        shares = [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
        others = [_pool(os.getpid()).submit(function, share) for share in shares[1:]]
        return [function(shares[0]), *(future.result() for future in others)]


def map_threaded[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order."""
    shares = map_shares(lambda share: list(map(function, share)), items)
    return [result for share in shares for result in share]


def sum_threaded[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
    """The sum of `function` over the items. Each thread holds only its running total."""
    return reduce(add, map_shares(lambda share: reduce(add, map(function, share)), items))
