"""Functions that ONNX lacks or computes carelessly, rebuilt from operators that it has."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

# With t = 2 / (2 + x), erfcx(x) / t is smooth over all of x >= 0, so one polynomial fits it to rounding.
_ERFCX_COEFFICIENTS = np.polynomial.chebyshev.cheb2poly(
    np.polynomial.chebyshev.chebinterpolate(lambda u: special.erfcx(4 / (u + 1) - 2) * 2 / (u + 1), 22)
).tolist()


def erfcx(x: Tensor) -> Tensor:
    """exp(x^2) erfc(x), for x >= 0."""
    t = 2 / (2 + x)
    u = 2 * t - 1
    total = torch.zeros_like(x)
    for coefficient in reversed(_ERFCX_COEFFICIENTS):
        total = total * u + coefficient
    return t * total


def expm1(x: Tensor) -> Tensor:
    """exp(x) - 1. The exporter would write just that, which cancels near zero."""
    series = x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5))))
    return torch.where(x.abs() < 0.03, series, x.exp() - 1)
