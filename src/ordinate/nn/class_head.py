"""A last layer that gives K class logits, and knows that the classes are in order."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ordinate.errors import InputError
from ordinate.nn.layer import (
    COPY_SHARE,
    Layer,
    copies_per_level,
    paced,
    random_weights,
    require_count,
    score_gain,
)

# Higher degrees would hardly move, and would make a long scale cost K^2.
_HIGHEST_DEGREE = 32
# What `nn.Linear`'s own weights give to the shift under Adam, and to each other degree at their start.
_SHIFT_GAIN, _SHAPE_GAIN = 0.85, 0.5


class OrdinalHead(Layer):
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
    ) -> None:
        super().__init__()
        require_count("in_features", in_features, 1)
        require_count("num_classes", num_classes, 2)
        self.in_features, self.num_classes, self.out_features = in_features, num_classes, num_classes
        degrees, copies = min(num_classes - 1, _HIGHEST_DEGREE), copies_per_level(in_features, num_classes)
        self.register_buffer("basis", torch.empty(num_classes, degrees, device=device, dtype=dtype))
        # It has nn.Linear's name but never its shape, so loading one as the other fails and is not skipped.
        self.weight = nn.Parameter(torch.empty(degrees, in_features, device=device, dtype=dtype))
        biases = nn.Parameter(torch.empty(copies, num_classes, device=device, dtype=dtype)) if bias else None
        self.register_parameter("bias", biases)
        self.reset_parameters()

    @classmethod
    def like(cls, layer: nn.Linear) -> Self:
        """A fresh head to stand in for this layer: of its size, device and dtype, and with a bias only if it has one.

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
        return functional.linear(features, *self._folded())

    def to_linear(self) -> nn.Linear:
        """A plain `nn.Linear` that gives the same logits, so that the trained model runs without `ordinate`."""
        device = self.weight.device
        layer = nn.Linear(self.in_features, self.num_classes, self.bias is not None, device="meta")
        with torch.no_grad(), torch.autocast("cpu" if self.weight.is_meta else device.type, enabled=False):
            weight, bias = self._folded()
        layer.weight = nn.Parameter(weight)
        if bias is not None:
            layer.bias = nn.Parameter(bias)
        return layer.train(self.training)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, num_classes={self.num_classes}, bias={self.bias is not None}"

    def _folded(self) -> tuple[Tensor, Tensor | None]:
        return torch.mm(self.basis, self.weight), None if self.bias is None else self.bias.sum(0) * COPY_SHARE

    def _starting_values(self) -> dict[str, Tensor]:
        size, degrees = self.basis.shape
        gains = (
            paced(min(max(size / 10, _SHAPE_GAIN), 2), _SHAPE_GAIN, self.in_features)
            * 2
            / np.arange(1, degrees + 1)
        )
        gains[0] = _SHIFT_GAIN * score_gain(self.in_features, size)
        values = {
            "basis": torch.from_numpy(_orthogonal_polynomials(size, degrees) * gains),
            "weight": random_weights(self.weight),
        }
        return values if self.bias is None else values | {"bias": torch.zeros_like(self.bias)}


def _orthogonal_polynomials(size: int, degrees: int) -> np.ndarray:
    """Degrees 1 and up, over the ranks (size, degrees), each with a mean square of 1 and rising at the top."""
    positions = np.linspace(-1, 1, size)
    columns = np.ones((size, degrees + 1))
    for degree in range(1, degrees + 1):
        column, lower = positions * columns[:, degree - 1], columns[:, :degree]
        column -= lower @ (lower.T @ column) / size
        columns[:, degree] = column / np.mean(column**2) ** 0.5
    return columns[:, 1:]
