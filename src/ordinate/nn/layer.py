"""What every head shares: how it starts, and how fast its parts learn.

Adam moves each parameter by about the learning rate a step. A score has `in_features` weights pushing it, so a
threshold that is one parameter falls far behind. Here it is the sum of many copies that start at zero, which keeps
pace under Adam and SGD alike. Near zero, weight decay has little to take, and bfloat16 still resolves a step.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ordinate.core import weight_vector
from ordinate.errors import InputError, listing

# m copies, each counted c times, speed Adam by m c and SGD by m c^2. SGD tolerates less, so c is below 1.
COPY_SHARE = 0.125
# The width at which the paces were chosen, with benchmarks/heads.py.
_USUAL_WIDTH = 64


class Layer(nn.Module):
    """A module that can be built on the meta device, because it can give every one of its tensors a start."""

    _is_started_by_transformers: bool | None = None

    def reset_parameters(self) -> None:
        """Start afresh, as when it was built."""
        for layer in self.modules():
            if isinstance(layer, Layer):
                layer.start_own()

    def _starting_values(self) -> dict[str, Tensor]:
        """By name, for the parameters and buffers that no inner `Layer` owns."""
        raise NotImplementedError

    def start_own(self, unless_loaded: bool = False) -> None:
        """Give their starting values to the tensors that no inner `Layer` owns.

        Parameters
        ----------
        unless_loaded : bool
            Leave them as they are if `from_pretrained` loaded them all, and refuse if it loaded only some.
        """
        values, tensors = self._starting_values(), dict([*self.named_parameters(), *self.named_buffers()])
        loaded = [name for name in values if getattr(tensors[name], "_is_hf_initialized", False)]
        if not (unless_loaded and loaded):
            for name, start in values.items():
                tensors[name].detach().copy_(start)
        elif len(loaded) < len(values):
            raise InputError(
                f"The checkpoint holds only part of this {type(self).__name__}: {listing(loaded)}. If ordinate 0.1.0 "
                "saved it, build the model, give the weights to load_state_dict, which upgrades them, and save again."
            )

    # `from_pretrained` leaves whatever a checkpoint lacks as uninitialised memory, and starts only the kinds of layer
    # that it knows. It has no hook for others, but it reads this flag before starting a module and sets it after.
    @property
    def _is_hf_initialized(self) -> bool:
        self._is_started_by_transformers = bool(self._is_started_by_transformers)
        return self._is_started_by_transformers

    @_is_hf_initialized.setter
    def _is_hf_initialized(self, value: bool) -> None:
        # Set without having been read, it means that the whole module was loaded.
        if value and self._is_started_by_transformers is False:
            self.start_own(unless_loaded=True)
        self._is_started_by_transformers = value


class Head(Layer):
    """A last layer, from `in_features` features to the logits of `num_classes` levels."""

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__()
        require_count("in_features", in_features, 1)
        self.in_features, self.num_classes = in_features, num_classes


def copies_per_level(in_features: int, num_classes: int) -> int:
    """How many parameters add up to one threshold or bias. Each level adds noise, so a long scale gets fewer."""
    score_pace = in_features * paced(1, 1, in_features)
    return max(min(round(2 * score_pace), 512, 4096 // num_classes), 8)


def paced(gain: float, least: float, in_features: int) -> float:
    """A gain on weights, chosen at the usual width, for this width: more weights need less of it."""
    return max(gain * min((_USUAL_WIDTH / in_features) ** 0.5, 2), least)


def score_gain(in_features: int, num_classes: int) -> float:
    """The gain on a score's weights. Telling more levels apart takes a score with a wider range."""
    return paced(min(max(num_classes / 5, 1) ** 3, 4), 1, in_features)


def copies_for(gain: float, most_sgd_gain: float = 8) -> int:
    """How many copies of a weight share this gain. Under SGD a gain counts squared, and too much of it diverges."""
    return math.ceil(gain**2 / most_sgd_gain)


def random_weights(like: Tensor) -> Tensor:
    """The start of `nn.Linear`, less what `paced` gives a narrow layer, which would otherwise start confident."""
    bound = like.shape[1] ** -0.5 / paced(1, 1, like.shape[1])
    return torch.empty(like.shape, device=like.device).uniform_(-bound, bound)


def starting_counts(num_classes: int, counts: Any) -> np.ndarray:
    """K positive frequencies: even by default, and with a sliver for a level that has no rows."""
    require_count("num_classes", num_classes, 2)
    name = "counts (one for each level, as from bincount with minlength)"
    counts = weight_vector(name, np.ones(num_classes) if counts is None else counts, num_classes)
    return np.where(counts > 0, counts, min(counts.mean() / 1000, counts[counts > 0].min() / 2))


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")
