"""Learned thresholds that stay in order."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ordinate.core import along_levels, get_family
from ordinate.core.arrays import torch_backend as xp
from ordinate.core.types import LinkName, Numbers
from ordinate.nn.layer import COPY_SHARE, Layer, copies_per_level, starting_counts

# Training shrinks an empty level without end. This much, and this share of its first gap, keep it apart in float32.
_LEAST_GAP, _KEPT_SHARE = 1e-5, 1e-3
# A gap is the square of what moves, so it needs a gentler pace.
_GAP_PACE = 0.75


class OrderedThresholds(Layer):
    """K-1 rising thresholds over a score of your own: (N, ...) or (N, 1, ...) to logits (N, K-1, ...).

    The logits are at least float32, because half precision would round neighbours together.

    Parameters
    ----------
    num_classes : int
        K.
    counts : sequence of K numbers, optional
        Label counts or shares. A score of zero starts at these frequencies; by default, at even ones.
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
        The link of the loss that you train with. It only sets the start.
    in_features : int
        Roughly the width of the layer that gives the score. The thresholds learn at that layer's pace.
    device, dtype : optional
        As for `torch.nn.Linear`.

    Examples
    --------
    >>> layer = OrderedThresholds(3, counts=[10, 30, 60])
    >>> layer.thresholds.detach().sigmoid()
    tensor([0.1000, 0.4000])
    >>> layer(torch.zeros(8)).shape
    torch.Size([8, 2])
    """

    steps: Tensor

    def __init__(
        self,
        num_classes: int,
        *,
        counts: Numbers | None = None,
        link: LinkName = "logit",
        in_features: int = 128,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self._first_thresholds = starting_thresholds("cumulative", link, num_classes, counts)
        self.num_classes, cuts = num_classes, num_classes - 1
        self.register_buffer("steps", torch.empty(3, cuts, device=device, dtype=dtype))
        # What is learned, in copies: a shift of all the thresholds, then a change in each gap's square root.
        copies = copies_per_level(in_features, num_classes)
        self.moves = nn.Parameter(torch.empty(copies, cuts, device=device, dtype=dtype))
        self.reset_parameters()

    @property
    def thresholds(self) -> Tensor:
        """The rising thresholds, (K-1,), with gradients."""
        return _rising(self.steps, self.moves)

    def forward(self, score: Tensor) -> Tensor:
        """The logits, score less threshold, which fall with k.

        Parameters
        ----------
        score : tensor of shape (N, ...) or (N, 1, ...)

        Returns
        -------
        tensor of shape (N, K-1, ...)
        """
        return _logits(score, self.thresholds)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"num_classes={self.num_classes}"

    def _starting_values(self) -> dict[str, Tensor]:
        return {"steps": _steps_at(self._first_thresholds), "moves": torch.zeros_like(self.moves)}

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # Release 0.1.0 saved one vector: the first threshold, then each gap before its softplus.
        if (saved := state_dict.get(f"{prefix}steps")) is not None and saved.ndim == 1:
            first, *gaps = saved.tolist()
            thresholds = np.r_[first, np.logaddexp(0, gaps) + _LEAST_GAP].cumsum()
            state_dict[f"{prefix}steps"] = _steps_at(thresholds).to(saved)
            state_dict[f"{prefix}moves"] = saved.new_zeros(self.moves.shape)
        super()._load_from_state_dict(state_dict, prefix, *rest)


def starting_thresholds(family: str, link: str, num_classes: int, counts: Any) -> np.ndarray:
    """The thresholds (K-1,) at which a score of zero gives these frequencies, or even ones."""
    return get_family(family, link).null_thresholds(starting_counts(num_classes, counts))


def _steps_at(thresholds: np.ndarray) -> Tensor:
    """(3, K-1): each gap's floor, the square root of the rest of it, and the thresholds' mean. The first gap is 0."""
    gaps = np.diff(thresholds, prepend=thresholds[0])
    floors = gaps * _KEPT_SHARE + _LEAST_GAP
    roots = np.maximum(gaps - floors, 0) ** 0.5
    return torch.from_numpy(np.stack([floors, roots, np.full_like(gaps, thresholds.mean())]))


@torch.fx.wrap
def _rising(steps: Tensor, moves: Tensor) -> Tensor:
    """Gaps are squares, since a softplus that one large step has shut never opens again. They grow about the
    thresholds' mean, so that spreading them does not also shift them.
    """
    floors, roots, centre = xp.as_float(steps).unbind()
    change = xp.as_float(moves).sum(0)
    roots = torch.add(roots, change, alpha=COPY_SHARE * _GAP_PACE)
    rising = torch.addcmul(floors, roots, roots).cumsum(0)
    return rising + torch.add(centre - rising.mean(), change[0], alpha=COPY_SHARE)


@torch.fx.wrap
def _logits(score: Tensor, thresholds: Tensor) -> Tensor:
    if score.ndim < 2 or score.shape[1] != 1:
        score = score.unsqueeze(1)
    return score - along_levels(thresholds, score)
