"""One set of array operations over NumPy and torch, so that the maths is written once."""

import sys
from typing import Any, TypeAlias

import numpy as np

from ordinate._utils.lazy import refuse_lazy
from ordinate.core.arrays import numpy_backend

type Array = Any
"""A NumPy array or a torch tensor."""


def is_tensor(value: object) -> bool:
    """Whether this is a torch tensor. Never imports torch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def backend(array: Array) -> Any:
    """The module of operations that fits this array."""
    if isinstance(array, np.ndarray) or not is_tensor(array):
        return numpy_backend
    import ordinate.core.arrays.torch_backend as torch_backend

    return torch_backend


def to_numpy(values: Any) -> np.ndarray:
    """Any array-like as a NumPy array; a tensor is detached and brought to the host."""
    if is_tensor(values):
        values = values.detach().cpu()
        return (backend(values).as_float(values) if values.is_floating_point() else values).numpy()
    refuse_lazy(values)
    return np.asarray(values)


def returned_like(original: Any, result: np.ndarray) -> Array:
    """A NumPy result, as a tensor on the same device if the original was one. Text stays in NumPy."""
    if not is_tensor(original) or result.dtype.kind not in "biuf":
        return result
    return backend(original).from_numpy(result, original)


def along_levels(vector: Array, like: Array) -> Array:
    """A vector shaped to broadcast along axis 1, the level axis, of `like`."""
    return vector if like.ndim <= 2 else vector.reshape((-1,) + (1,) * (like.ndim - 2))


def levels_last(values: np.ndarray) -> np.ndarray:
    """(N, K, ...) as a table (M, K) with a row for each pixel or token."""
    return np.moveaxis(values, 1, -1).reshape(-1, values.shape[1])


def unflattened(values: np.ndarray, like: Array) -> Array:
    """Values (M,) or (M, C) for the rows of `levels_last(like)`, back in its shape and its kind of array."""
    values = values.reshape(len(like), *like.shape[2:], *values.shape[1:])
    return returned_like(like, np.moveaxis(values, -1, 1) if values.ndim == like.ndim else values)


def blocks(rows: int, width: int) -> list[slice]:
    """Slices, at least one, that keep rows of this many numbers within the cache."""
    length = max(2**18 // max(width, 1), 1)
    return [slice(start, start + length) for start in range(0, max(rows, 1), length)]
