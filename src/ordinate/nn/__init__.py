"""Ordinal heads and losses for PyTorch. Labels here are ranks 0..K-1.

The torchmetrics modules are in `ordinate.nn.metrics`.
"""

from ordinate._utils import extras

extras.require("ordinate.nn", "torch")

from ordinate.nn.base import OrdinalLoss
from ordinate.nn.class_head import OrdinalHead
from ordinate.nn.heads import CORALHead, CORNHead
from ordinate.nn.losses import (
    CORNLoss,
    CumulativeLinkLoss,
    OrdinalCrossEntropyLoss,
    OrdinalNLLLoss,
    RankedProbabilityLoss,
)
from ordinate.nn.thresholds import OrderedThresholds

__all__ = [
    "CORALHead",
    "CORNHead",
    "CORNLoss",
    "CumulativeLinkLoss",
    "OrderedThresholds",
    "OrdinalCrossEntropyLoss",
    "OrdinalHead",
    "OrdinalLoss",
    "OrdinalNLLLoss",
    "RankedProbabilityLoss",
]
