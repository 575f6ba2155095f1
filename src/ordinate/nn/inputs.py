"""Shape and value checks for the tensors that losses and metric modules take."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ordinate.core import is_padding, probability_rows
from ordinate.core.arrays import torch_backend as xp
from ordinate.errors import InputError, LevelError, listing


def require_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise InputError(f"{name} must be a tensor; got {type(value).__name__}. Use torch.as_tensor.")


def per_row(name: str, values: Tensor, rows: tuple[int, ...]) -> Tensor:
    """One value for each row. An extra axis 1 of length one is dropped; nothing is broadcast."""
    require_tensor(name, values)
    if values.shape == rows:
        return values
    if values.shape == (rows[0], 1, *rows[1:]):
        return values.squeeze(1)
    raise InputError(
        f"{name} must have one value for each row, shape {tuple(rows)}; got {tuple(values.shape)}. "
        "Nothing is broadcast: use expand if that is what you mean."
    )


def checked_mask(mask: Tensor | None, rows: tuple[int, ...]) -> Tensor | None:
    if mask is None:
        return None
    mask = per_row("mask", mask, rows)
    if mask.dtype != torch.bool and not xp.holds((mask == 0) | (mask == 1), "mask must hold only 0 and 1"):
        raise InputError("mask must be boolean, or hold only 0 and 1. Other weights go in sample_weight.")
    return mask.bool()


def checked_weights(weights: Tensor, rows: tuple[int, ...], counted: Tensor | None) -> Tensor:
    weights = per_row("sample_weight", weights, rows)
    if counted is not None:
        weights = torch.where(counted, weights, 0)
    if not xp.holds((weights >= 0) & (weights < math.inf), "sample_weight must be finite and not negative"):
        raise InputError("sample_weight must be finite and not negative. Give a row weight 0 to skip it.")
    return weights


def checked_ranks(
    target: Tensor, num_classes: int, ignore_index: int | None, counted: Tensor | None, name: str = "target"
) -> tuple[Tensor, Tensor | None]:
    """Ranks as int64, with 0 in place of the rows that do not count; and which rows count (None: all)."""
    if target.dtype != torch.int64:
        target = xp.as_float(target) if target.is_floating_point() else target.long()
    if counted is None and target.dtype == torch.int64 and xp.is_readable(target) and target.numel():
        low, high = map(int, torch.aminmax(target))
        if low >= 0 and high < num_classes and (ignore_index is None or not low <= ignore_index <= high):
            return target, None
    if ignore_index is not None:
        counted = both(counted, target != ignore_index)
    if counted is not None:
        target = torch.where(counted, target, 0)
    valid = (target >= 0) & (target < num_classes)
    if target.is_floating_point():
        valid = valid & (target == target.floor())
    if not xp.holds(valid, "ranks must be whole numbers from 0 to K-1"):
        raise LevelError(_describe_bad_ranks(name, target, valid, counted, num_classes))
    # An asynchronous assertion may land after the next kernel, which must not read out of bounds.
    return torch.where(valid, target, 0).long(), counted


def checked_soft_rows(target: Tensor, counted: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Probabilities or ranges (N, K, ...), and which rows count (None: all). A skipped range holds every level."""
    if target.dtype == torch.bool:
        counted = both(counted, ~is_padding(target))
        return target | ~counted.unsqueeze(1), counted
    # Padding shows in any one column, which spares most batches a look at the rest.
    if not xp.is_readable(target) or target[:, 0].signbit().any():
        counted = both(counted, ~is_padding(target))
    return probability_rows("target", xp.as_float(target), None if counted is None else ~counted), counted


def moved_only(tensor: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """The tensor where a module's `to`, `half` or `to_empty` would put it, with its dtype and values intact."""
    device = change(tensor.new_empty(0, dtype=torch.float32)).device
    return tensor if device.type == "meta" else tensor.to(device)


def real_device() -> torch.device | str:
    """The default device, unless that is "meta": a value that no checkpoint holds would never be filled in."""
    device = torch.get_default_device()
    return "cpu" if device.type == "meta" else device


def both(first: Tensor | None, second: Tensor) -> Tensor:
    return second if first is None else first & second


def _describe_bad_ranks(name: str, target: Tensor, valid: Tensor, counted: Tensor | None, size: int) -> str:
    message = (
        f"{name} must hold whole ranks from 0 to {size - 1}, for K = {size} levels; "
        f"got {listing(target[~valid].unique().tolist(), 5)}. "
    )
    given = target if counted is None else target[counted]
    if given.min() >= 1 and (target[~valid] == size).all():
        return message + f"The labels look like 1..{size} (1..K): subtract 1."
    if target.is_floating_point() and (given.frac().abs() > 0).any():
        return message + "For mean scores such as 2.33, use targets.from_mean(scores, levels)."
    return message + "Check the number of logits, and mark rows to skip with ignore_index or mask."
