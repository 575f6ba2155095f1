"""A last layer that gives K class logits, and knows that the classes are in order."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ordinate.core.types import Numbers
from ordinate.errors import InputError
from ordinate.nn.layer import (
    COPY_SHARE,
    Head,
    copies_for,
    copies_per_level,
    paced,
    random_weights,
    score_gain,
    starting_counts,
)

# Higher degrees would hardly move, and would make a long scale cost K^2.
_HIGHEST_DEGREE = 32
# What `nn.Linear`'s own weights give to the shift under Adam, and to each other degree at their start.
_SHIFT_GAIN, _SHAPE_GAIN = 0.85, 0.5


class OrdinalHead(Head):
    """A drop-in for a classifier's last `nn.Linear`: (..., in_features) to K class logits (..., K).

    Train it with any softmax cross-entropy. Its weights are polynomials in the rank, so neighbouring levels share
    what they learn: a shift along the scale comes fastest, then a spread, and finer shapes only as the data insist.
    It is a linear map all the same, and `to_linear` folds it into one.

    Parameters
    ----------
    in_features, num_classes : int
        Class 0 is the lowest level, and class K-1 the highest.
    bias, device, dtype : optional
        As for `torch.nn.Linear`.
    counts : sequence of K numbers, optional
        Label counts or shares. The bias starts at these frequencies; by default, at even ones.

    Examples
    --------
    >>> head, features = OrdinalHead(16, 5), torch.randn(8, 16)
    >>> functional.cross_entropy(head(features), torch.randint(5, (8,))).backward()
    >>> head.to_linear()
    Linear(in_features=16, out_features=5, bias=True)
    """

    basis: Tensor
    bias: nn.Parameter | None

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        counts: Numbers | None = None,
    ) -> None:
        super().__init__(in_features, num_classes)
        self.out_features = num_classes
        self._first_bias = np.log(starting_counts(num_classes, counts))
        self._basis, self._degrees = _paced_basis(in_features, num_classes)
        self.register_buffer("basis", torch.empty(self._basis.shape, device=device, dtype=dtype))
        # These have nn.Linear's names but never its shapes, so that taking one for the other fails loudly.
        self.weight = nn.Parameter(torch.empty(len(self._degrees), in_features, device=device, dtype=dtype))
        copies = copies_per_level(in_features, num_classes)
        copies += copies == num_classes
        biases = nn.Parameter(torch.empty(num_classes, copies, device=device, dtype=dtype)) if bias else None
        self.register_parameter("bias", biases)
        self.reset_parameters()

    @classmethod
    def like(cls, layer: nn.Linear) -> Self:
        """A fresh head to stand in for this layer: of its size, device and dtype, and with a bias only if it has one.

        Parameters
        ----------
        layer : torch.nn.Linear

        Returns
        -------
        OrdinalHead

        Examples
        --------
        >>> OrdinalHead.like(nn.Linear(16, 5, bias=False)).to_linear()
        Linear(in_features=16, out_features=5, bias=False)
        """
        if not isinstance(layer, nn.Linear):
            raise InputError(
                f"like takes the model's last nn.Linear; got a {type(layer).__name__}. Print the model to find it: "
                "in RoBERTa, it is classifier.out_proj. Swap the head in before adding LoRA."
            )
        weight = layer.weight
        return cls(layer.in_features, layer.out_features, layer.bias is not None, weight.device, weight.dtype)

    def forward(self, features: Tensor) -> Tensor:
        """The class logits.

        Parameters
        ----------
        features : tensor of shape (..., in_features)

        Returns
        -------
        tensor of shape (..., K)
        """
        return functional.linear(features, *self._folded())

    def to_linear(self) -> nn.Linear:
        """A plain `nn.Linear` that gives the same logits, so that the trained model runs without `ordinate`.

        Returns
        -------
        torch.nn.Linear
            With weights (K, in_features).
        """
        device = self.weight.device
        layer = nn.Linear(self.in_features, self.num_classes, self.bias is not None, device="meta")
        with torch.no_grad(), torch.autocast("cpu" if self.weight.is_meta else device.type, enabled=False):
            weight, bias = self._folded()
        layer.weight = nn.Parameter(weight)
        if bias is not None:
            layer.bias = nn.Parameter(bias)
        return layer.train(self.training)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"in_features={self.in_features}, num_classes={self.num_classes}, bias={self.bias is not None}"

    def _folded(self) -> tuple[Tensor, Tensor | None]:
        return torch.mm(self.basis, self.weight), None if self.bias is None else self.bias.sum(1) * COPY_SHARE

    def _starting_values(self) -> dict[str, Tensor]:
        weight = random_weights(self.weight)[self._degrees]
        values = {"basis": torch.from_numpy(self._basis), "weight": weight}
        if self.bias is not None:
            centred = self._first_bias - self._first_bias.mean()
            values["bias"] = torch.from_numpy(centred[:, None] / COPY_SHARE / self.bias.shape[1])
        return values


def _paced_basis(in_features: int, size: int) -> tuple[np.ndarray, list[int]]:
    """The matrix (K, M) from weights to class logits, and each column's degree less 1. A degree has several copies."""
    shape_gain = paced(min(max(size / 10, _SHAPE_GAIN), 2), _SHAPE_GAIN, in_features)
    gains = shape_gain * 2 / np.arange(1, min(size, _HIGHEST_DEGREE + 1))
    gains[0] = _SHIFT_GAIN * score_gain(in_features, size)
    copies = np.array([copies_for(gains[0]), *(copies_for(gain, _SHAPE_GAIN**2) for gain in gains[1:])])
    copies[0] += copies.sum() == size
    degrees = np.arange(len(gains)).repeat(copies)
    return (_orthogonal_polynomials(size, len(gains)) * gains / copies)[:, degrees], degrees.tolist()


def _orthogonal_polynomials(size: int, degrees: int) -> np.ndarray:
    """Degrees 1 and up, over the ranks (size, degrees), each with a mean square of 1 and rising at the top."""
    positions = np.linspace(-1, 1, size)
    columns = np.ones((size, degrees + 1))
    for degree in range(1, degrees + 1):
        column, lower = positions * columns[:, degree - 1], columns[:, :degree]
        column -= lower @ (lower.T @ column) / size
        columns[:, degree] = column / np.mean(column**2) ** 0.5
    return columns[:, 1:]
