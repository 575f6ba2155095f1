"""Heads with weights far from their start. Run this file once for each new layout of a `state_dict`."""

import sys
from pathlib import Path

import torch

from ordinate import nn

FOLDER = Path(__file__).parent / "saved"


def build(kind, size, **options):
    """The head inside a parent, so that its keys have a prefix."""
    if kind == "OrderedThresholds":
        return torch.nn.Sequential(torch.nn.Linear(6, 1), nn.OrderedThresholds(size, **options))
    return torch.nn.Sequential(torch.nn.Tanh(), getattr(nn, kind)(6, size, **options))


if __name__ == "__main__":
    torch.manual_seed(0)
    features, saved = torch.randn(4, 6), []
    for kind in ("CORALHead", "CORNHead", "OrderedThresholds", "OrdinalHead"):
        for size in (2, 12) if hasattr(nn, kind) else ():
            model = build(kind, size, **({} if kind == "OrdinalHead" else {"counts": range(1, size + 1)}))
            for parameter in model.requires_grad_(False).parameters():
                parameter += torch.randn_like(parameter) / len(parameter) ** 0.5
            saved.append((kind, size, model.state_dict(), features, model(features)))
    with open(FOLDER / f"heads-{sys.argv[1]}.pt", "xb") as file:
        torch.save(saved, file)
