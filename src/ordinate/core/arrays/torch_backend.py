"""The torch half of the shared operations. Axis 1 is always the level axis."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, arctan2, clip, exp, finfo, isinf, isnan, log, log1p, signbit, where
from torch.nn import functional

from ordinate.core.arrays import onnx_forms

__all__ = ["arctan2", "clip", "exp", "finfo", "isinf", "isnan", "log", "log1p", "signbit", "where"]


is_compiling = torch.compiler.is_compiling


def _recording() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def _exporting() -> bool:
    return _recording() and torch.onnx.is_in_onnx_export()


def as_float(values: Tensor) -> Tensor:
    """Half precision cannot hold a tail probability or a long sum, so work in at least float32."""
    return values if values.dtype in (torch.float32, torch.float64) else values.float()


def is_boolean(x: Tensor) -> bool:
    return x.dtype == torch.bool


def convert(values: Any, like: Tensor) -> Tensor:
    if isinstance(values, float):
        return like.new_full((), values)
    # Copies must block: on Apple's MPS, one that does not can outlive the temporary that it reads.
    return values.to(like.device, like.dtype) if isinstance(values, Tensor) else like.new_tensor(values)


def from_numpy(values: np.ndarray, like: Tensor) -> Tensor:
    """On the device of `like`. Floats take its working precision; integers and booleans stay what they are."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    precision = as_float(like.new_empty(0)).dtype if tensor.is_floating_point() else tensor.dtype
    return tensor.to(like.device, precision)


def arange(stop: int, like: Tensor) -> Tensor:
    return torch.arange(stop, dtype=like.dtype, device=like.device)


def expm1(x: Tensor) -> Tensor:
    return onnx_forms.expm1(x) if _exporting() else torch.expm1(x)


def erfcx(x: Tensor) -> Tensor:
    return onnx_forms.erfcx(x) if _exporting() else torch.special.erfcx(x)


def log_sigmoid(x: Tensor) -> Tensor:
    # The exporter would write log(sigmoid(x)), which loses the tail.
    return -functional.softplus(-x) if _exporting() else functional.logsigmoid(x)


def normalize_log(x: Tensor) -> Tensor:
    return torch.log_softmax(x, 1)


def log_total(x: Tensor) -> Tensor:
    return x.logsumexp(1)


def pad(x: Tensor, before: int, after: int, value: float) -> Tensor:
    return functional.pad(x, (0, 0) * (x.ndim - 2) + (before, after), value=value)


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(1)


def largest(x: Tensor) -> Tensor:
    return x.amax(1, keepdim=True)


def flip(x: Tensor) -> Tensor:
    return x.flip(1)


def sort_descending(x: Tensor) -> Tensor:
    return x.sort(dim=1, descending=True).values


def pick(x: Tensor, ranks: Tensor) -> Tensor:
    return x.gather(1, ranks.unsqueeze(1)).squeeze(1)


def take(vector: Tensor, ranks: Tensor) -> Tensor:
    # Its backward pass is far cheaper than that of indexing.
    return vector.index_select(0, ranks)


def enclose(thresholds: Tensor) -> Tensor:
    """-inf, the thresholds, inf."""
    infinity = thresholds.new_full((1,), torch.inf)
    return torch.cat([-infinity, thresholds, infinity])


def mix_levels(x: Tensor, matrix: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return (x.movedim(1, -1) @ matrix).movedim(-1, 1)


def is_readable(x: Tensor) -> bool:
    """Whether Python can look at the values without stalling a device or breaking a graph."""
    return x.is_cpu and not _recording() and not torch._C._are_functorch_transforms_active()


def holds(condition: Tensor, summary: str) -> bool:
    """Test a condition; where it is not readable, queue an assertion instead and carry on."""
    if not _recording():
        # Under vmap, look at all the samples at once.
        while torch._C._functorch.is_functorch_wrapped_tensor(condition):
            condition = torch._C._functorch.get_unwrapped(condition)
        if condition.is_cpu:
            return bool(condition.all())
    if not _exporting():
        torch._assert_async(condition.all(), summary)
    return True


def look_up(labels: list[float], ranks: Tensor) -> Tensor:
    return torch.tensor(labels, device=ranks.device)[ranks]
