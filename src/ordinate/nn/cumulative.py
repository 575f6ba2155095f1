"""The cumulative likelihood of hard ranks from a score and thresholds, at a cost that ignores K."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from ordinate.core import LINKS, Array, Link, backend
from ordinate.core.arrays import numpy_backend, torch_backend
from ordinate.errors import InputError

# Up to here torch uses one thread, and its calls and graph nodes cost more than their arithmetic.
_MOST_FUSED_ROWS = 32_768
_LOGIT = LINKS["logit"]


def log_likelihood(link: Link, score: Tensor, thresholds: Tensor, ranks: Tensor) -> Tensor:
    """Log-probabilities (N, ...) of ranks (N, ...), from a score (N, ...) and thresholds (K-1,)."""
    if score.ndim > 1:
        return log_likelihood(link, score.flatten(), thresholds, ranks.flatten()).view(score.shape)
    is_small = torch_backend.is_readable(score) and score.shape[0] <= _MOST_FUSED_ROWS
    can_fuse = is_small and link.name == "logit"
    if can_fuse and unpack_dual(score).tangent is None and unpack_dual(thresholds).tangent is None:
        return _FusedLogit.apply(score, thresholds, ranks)
    return _evaluate(link, score, thresholds, ranks)[0]


class _FusedLogit(torch.autograd.Function):
    """The same formula on NumPy views, as one graph node."""

    @staticmethod
    def forward(ctx: Any, score: Tensor, thresholds: Tensor, ranks: Tensor) -> Tensor:
        ctx.save_for_backward(score, thresholds, ranks)
        with np.errstate(all="ignore"):
            value, *ctx.intervals = _evaluate(_LOGIT, score.numpy(), thresholds.numpy(), ranks.numpy())
        return torch.from_numpy(value)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        score, thresholds, ranks = ctx.saved_tensors
        if (weight := _numpy_view(gradient)) is None:
            pull_back = torch.func.vjp(lambda s, t: _evaluate(_LOGIT, s, t, ranks)[0], score, thresholds)[1]
            return *pull_back(gradient), None
        (lower, upper, widths), ranks = ctx.intervals, ranks.numpy()
        with np.errstate(all="ignore"):
            below, above = weight / (1 + np.exp(-lower)), weight / (1 + np.exp(upper))
            squeeze = weight / numpy_backend.take(np.expm1(widths), ranks)
            as_lower = np.bincount(ranks, below + squeeze, len(widths))
            as_upper = np.bincount(ranks, above + squeeze, len(widths))
            threshold_gradient = (as_upper[:-1] - as_lower[1:]).astype(widths.dtype)
            return torch.from_numpy(below - above), torch.from_numpy(threshold_gradient), None


def _numpy_view(gradient: Tensor) -> np.ndarray | None:
    """None if a second derivative is coming, or if this is a whole batch of gradients under `vmap`."""
    try:
        return None if torch.is_grad_enabled() else gradient.numpy()
    except RuntimeError:
        return None


def _evaluate(link: Link, score: Array, thresholds: Array, ranks: Array) -> tuple[Array, Array, Array, Array]:
    """Each row's log-probability, lower bound and upper bound, and each level's width."""
    xp = backend(score)
    cuts = xp.enclose(thresholds)
    lower, upper = cuts[:-1], cuts[1:]
    widths = upper - lower
    if not surely_positive(widths):
        require_room(widths, widths[ranks] == 0)
        widths = xp.where(widths == 0, 1, widths)
    lower, upper = xp.take(lower, ranks) - score, xp.take(upper, ranks) - score
    return link.log_between(lower, upper, xp.take(link.width_term(widths), ranks)), lower, upper, widths


def surely_positive(widths: Array) -> bool:
    return backend(widths).is_readable(widths) and (0 in widths.shape or widths.min().item() > 0)


def require_room(widths: Array, observed_but_empty: Array) -> None:
    """Refuse negative or zero probabilities. NaN passes, so that a gradient scaler can skip the step."""
    remedy = (
        "The cumulative likelihood needs strictly rising thresholds, that is, falling logits. Use CORALHead "
        "or OrderedThresholds; for free logits, use CumulativeLinkLoss or CORNLoss."
    )
    if not backend(widths).holds(~(widths < 0), "cumulative logits cross"):
        raise InputError(f"The logits cross, which gives a level a negative probability. {remedy}")
    if not backend(widths).holds(~observed_but_empty, "cumulative logits tie around an observed level"):
        raise InputError(
            f"Neighbouring logits are equal, which gives an observed level probability 0. {remedy} "
            "If half precision rounded them together, pass the score and thresholds= instead."
        )
