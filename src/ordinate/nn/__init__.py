"""Ordinal heads and losses for PyTorch. Labels here are ranks 0..K-1.

The torchmetrics modules are in `ordinate.nn.metrics`.
"""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError("ordinate.nn needs PyTorch. Install ordinate with its extra: ordinate[torch].")

from ordinate.nn.base import OrdinalLoss
from ordinate.nn.heads import CORALHead, CORNHead, OrderedThresholds
from ordinate.nn.losses import (
    CORNLoss,
    CumulativeLinkLoss,
    OrdinalCrossEntropyLoss,
    OrdinalNLLLoss,
    RankedProbabilityLoss,
)

__all__ = [
    "CORALHead",
    "CORNHead",
    "CORNLoss",
    "CumulativeLinkLoss",
    "OrderedThresholds",
    "OrdinalCrossEntropyLoss",
    "OrdinalLoss",
    "OrdinalNLLLoss",
    "RankedProbabilityLoss",
]
