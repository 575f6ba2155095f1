"""Last layers that turn features into K-1 logits, for the losses of `ordinate.nn`."""

from typing import Any

import torch
from torch import Tensor, nn

from ordinate.core.types import FamilyName, LinkName, Numbers
from ordinate.errors import InputError
from ordinate.nn.layer import COPY_SHARE, Head, copies_for, copies_per_level, random_weights, score_gain
from ordinate.nn.thresholds import OrderedThresholds, starting_thresholds


class CORALHead(Head):
    """One weight vector and ordered thresholds: (N, ..., in_features) to logits (N, K-1, ...).

    For `CumulativeLinkLoss`, the cumulative `OrdinalNLLLoss` and `RankedProbabilityLoss`.

    Parameters
    ----------
    in_features : int
        The width of the features.
    num_classes, counts, link, device, dtype
        As for `OrderedThresholds`.

    References
    ----------
    Cao, Mirjalili and Raschka (2020). Rank consistent ordinal regression for neural networks with application
    to age estimation. Pattern Recognition Letters 140.

    Examples
    --------
    >>> head = CORALHead(16, 5)
    >>> features = torch.randn(8, 16)
    >>> head(features).shape, head.score(features).shape, head.thresholds.shape
    (torch.Size([8, 4]), torch.Size([8]), torch.Size([4]))
    """

    gain: Tensor

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        counts: Numbers | None = None,
        link: LinkName = "logit",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(in_features, num_classes)
        copies = copies_for(score_gain(in_features, num_classes))
        self.linear = nn.Linear(in_features, copies, bias=False, device=device, dtype=dtype)
        self.register_buffer("gain", torch.empty(copies, 1, device=device, dtype=dtype))
        self.cuts = OrderedThresholds(
            num_classes, counts=counts, link=link, in_features=in_features, device=device, dtype=dtype
        )
        self.reset_parameters()

    @property
    def thresholds(self) -> Tensor:
        """The rising thresholds, (K-1,), with gradients."""
        return self.cuts.thresholds

    def score(self, features: Tensor) -> Tensor:
        """The latent score. Higher means a higher level.

        Parameters
        ----------
        features : tensor of shape (N, ..., in_features)

        Returns
        -------
        tensor of shape (N, ...)
        """
        return self._score_column(features).squeeze(-1)

    def forward(self, features: Tensor) -> Tensor:
        """The logits, score less threshold, which fall with k.

        Parameters
        ----------
        features : tensor of shape (N, ..., in_features)

        Returns
        -------
        tensor of shape (N, K-1, ...)
        """
        return self.cuts(_levels_on_axis_one(self._score_column(features)))

    def _score_column(self, features: Tensor) -> Tensor:
        return self.linear(_batched(features)) @ self.gain

    def _starting_values(self) -> dict[str, Tensor]:
        gain = score_gain(self.in_features, self.num_classes) / len(self.gain)
        weight = random_weights(self.linear.weight[:1])
        return {"linear.weight": weight, "gain": torch.full_like(self.gain, gain)}

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # Release 0.1.0 had one weight vector, and no gain.
        weight = state_dict.get(f"{prefix}linear.weight")
        if weight is not None and f"{prefix}gain" not in state_dict:
            state_dict[f"{prefix}gain"] = torch.eye(len(self.gain), 1).to(weight)
            state_dict[f"{prefix}linear.weight"] = weight.repeat(len(self.gain), 1)
        super()._load_from_state_dict(state_dict, prefix, *rest)


class CORNHead(Head):
    """K-1 free logits: (N, ..., in_features) to (N, K-1, ...).

    For `CORNLoss`, or with `family` and `link` to match, any sequential or adjacent loss.

    Parameters
    ----------
    in_features : int
        The width of the features.
    num_classes, counts, link, device, dtype
        As for `OrderedThresholds`.
    family : {"sequential", "adjacent", "cumulative"}
        The family of the loss that you train with. It only sets the start.

    References
    ----------
    Shi, Cao and Raschka (2021). Deep neural networks for rank-consistent ordinal regression based on
    conditional probabilities. arXiv:2111.08851.

    Examples
    --------
    >>> CORNHead(16, 5, counts=[5, 20, 40, 30, 5])(torch.randn(8, 16)).shape
    torch.Size([8, 4])
    """

    start: Tensor

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        counts: Numbers | None = None,
        family: FamilyName = "sequential",
        link: LinkName = "logit",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(in_features, num_classes)
        self._first_thresholds = starting_thresholds(family, link, num_classes, counts)
        cuts, copies = num_classes - 1, copies_per_level(in_features, num_classes)
        self.linear = nn.Linear(in_features, cuts, bias=False, device=device, dtype=dtype)
        self.register_buffer("start", torch.empty(cuts, device=device, dtype=dtype))
        self.moves = nn.Parameter(torch.empty(copies, cuts, device=device, dtype=dtype))
        self.reset_parameters()

    @property
    def thresholds(self) -> Tensor:
        """The thresholds, (K-1,), in any order, with gradients."""
        return torch.add(self.start, self.moves.sum(0), alpha=COPY_SHARE)

    def forward(self, features: Tensor) -> Tensor:
        """The logits, each from its own weights and threshold.

        Parameters
        ----------
        features : tensor of shape (N, ..., in_features)

        Returns
        -------
        tensor of shape (N, K-1, ...)
        """
        return _levels_on_axis_one(self.linear(_batched(features)) - self.thresholds)

    def _starting_values(self) -> dict[str, Tensor]:
        return {
            "linear.weight": random_weights(self.linear.weight),
            "start": torch.from_numpy(self._first_thresholds),
            "moves": torch.zeros_like(self.moves),
        }

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # Release 0.1.0 saved the thresholds themselves.
        if (thresholds := state_dict.pop(f"{prefix}thresholds", None)) is not None:
            state_dict[f"{prefix}start"] = thresholds
            state_dict[f"{prefix}moves"] = thresholds.new_zeros(self.moves.shape)
        super()._load_from_state_dict(state_dict, prefix, *rest)


@torch.fx.wrap
def _batched(features: Tensor) -> Tensor:
    if features.ndim < 2:
        raise InputError(f"features must have shape (N, ..., in_features); got {tuple(features.shape)}.")
    return features


@torch.fx.wrap
def _levels_on_axis_one(logits: Tensor) -> Tensor:
    return logits if logits.ndim == 2 else logits.movedim(-1, 1)
