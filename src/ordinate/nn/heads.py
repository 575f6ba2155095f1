"""Last layers that turn features, or a score, into K-1 logits."""

from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ordinate.arrays import torch_backend as xp
from ordinate.checks import weight_vector
from ordinate.errors import InputError
from ordinate.families import get_family
from ordinate.nn.base import logits_of

# Training shrinks an empty level without end. This keeps its two thresholds apart in float32.
_LEAST_GAP = 1e-5
# The starting share of a level with no rows, relative to an even share.
_EMPTY_LEVEL_SHARE = 1e-3


class OrderedThresholds(nn.Module):
    """K-1 rising thresholds over a score of your own: (N, ...) or (N, 1, ...) to logits (N, K-1, ...).

    The logits are at least float32, because half precision would round neighbours together.

    Parameters
    ----------
    num_classes : int
        K.
    counts : sequence of K numbers, optional
        Label counts or shares. A score of zero starts at these frequencies; by default, at even ones.
    link : str
        The link of the loss that you train with. It only sets the start.

    Examples
    --------
    >>> layer = OrderedThresholds(3, counts=[10, 30, 60])
    >>> layer.thresholds.detach().sigmoid()
    tensor([0.1000, 0.4000])
    >>> layer(torch.zeros(8)).shape
    torch.Size([8, 2])
    """

    def __init__(self, num_classes: int, *, counts: Any = None, link: str = "logit") -> None:
        super().__init__()
        self._start = _starting_thresholds("cumulative", link, num_classes, counts)
        self.num_classes = num_classes
        # The first threshold, then each gap before its softplus.
        self.steps = nn.Parameter(torch.empty(num_classes - 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        gaps = np.maximum(np.diff(self._start) - _LEAST_GAP, _LEAST_GAP)
        with torch.no_grad():
            self.steps.copy_(torch.as_tensor(np.r_[self._start[0], gaps + np.log(-np.expm1(-gaps))]))

    @property
    def thresholds(self) -> Tensor:
        """The rising thresholds, (K-1,), with gradients."""
        steps = xp.as_float(self.steps)
        return torch.cat([steps[:1], functional.softplus(steps[1:]) + _LEAST_GAP]).cumsum(0)

    def forward(self, score: Tensor) -> Tensor:
        if score.ndim > 1 and score.shape[1] == 1:
            score = score.squeeze(1)
        return logits_of(score, self.thresholds)

    def extra_repr(self) -> str:
        return f"num_classes={self.num_classes}"


class CORALHead(nn.Module):
    """One weight vector and ordered thresholds: (N, ..., in_features) to logits (N, K-1, ...).

    For `CumulativeLinkLoss`, the cumulative `OrdinalNLLLoss` and `RankedProbabilityLoss`.
    `counts` and `link` set the start, as in `OrderedThresholds`.

    >>> head = CORALHead(16, 5)
    >>> features = torch.randn(8, 16)
    >>> head(features).shape, head.score(features).shape, head.thresholds.shape
    (torch.Size([8, 4]), torch.Size([8]), torch.Size([4]))
    """

    def __init__(
        self, in_features: int, num_classes: int, *, counts: Any = None, link: str = "logit"
    ) -> None:
        super().__init__()
        self.in_features, self.num_classes = in_features, num_classes
        self.linear = nn.Linear(in_features, 1, bias=False)
        self.cuts = OrderedThresholds(num_classes, counts=counts, link=link)

    @property
    def thresholds(self) -> Tensor:
        """The rising thresholds, (K-1,), with gradients."""
        return self.cuts.thresholds

    def score(self, features: Tensor) -> Tensor:
        """The latent score, (N, ...). Higher means a higher level."""
        return self.linear(_batched(features)).squeeze(-1)

    def forward(self, features: Tensor) -> Tensor:
        return self.cuts(self.score(features).unsqueeze(1))


class CORNHead(nn.Module):
    """K-1 free logits: (N, ..., in_features) to (N, K-1, ...).

    For `CORNLoss`, or with `family` and `link` to match, any sequential or adjacent loss.
    `counts` sets the start, as in `OrderedThresholds`.

    >>> CORNHead(16, 5, counts=[5, 20, 40, 30, 5])(torch.randn(8, 16)).shape
    torch.Size([8, 4])
    """

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        counts: Any = None,
        family: str = "sequential",
        link: str = "logit",
    ) -> None:
        super().__init__()
        self._start = _starting_thresholds(family, link, num_classes, counts)
        self.in_features, self.num_classes = in_features, num_classes
        self.linear = nn.Linear(in_features, num_classes - 1, bias=False)
        self.thresholds = nn.Parameter(torch.empty(num_classes - 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        with torch.no_grad():
            self.thresholds.copy_(torch.as_tensor(self._start))

    def forward(self, features: Tensor) -> Tensor:
        return (self.linear(_batched(features)) - self.thresholds).movedim(-1, 1)


def _batched(features: Tensor) -> Tensor:
    if features.ndim < 2:
        raise InputError(f"features must have shape (N, ..., in_features); got {tuple(features.shape)}.")
    return features


def _starting_thresholds(family: str, link: str, num_classes: int, counts: Any) -> np.ndarray:
    if not isinstance(num_classes, Integral) or num_classes < 2:
        raise InputError(f"num_classes must be a whole number, at least 2; got {num_classes!r}.")
    if counts is None:
        counts = np.ones(num_classes)
    counts = weight_vector(
        "counts (one for each level, as from bincount with minlength)", counts, num_classes
    )
    empty = min(counts.mean() * _EMPTY_LEVEL_SHARE, counts[counts > 0].min() / 2)
    return get_family(family, link).null_thresholds(np.where(counts > 0, counts, empty))
