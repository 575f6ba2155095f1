"""Trains the tabular network: one copy for each split, all trained side by side in batched matrix products."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ordinate._utils.progress import progress
from ordinate.core import get_family
from ordinate.models.learners.network import NetworkMember, logits, pmf_of
from ordinate.models.learners.table import Fitted, Table
from ordinate.nn import CumulativeLinkLoss

_GAIN, _CUT_DAMPING = 3.0, 0.3
_CHECKS, _CHECKS_OF_PATIENCE = 12, 3
_STEPS_PER_AVERAGE, _AVERAGE_RATE = 4, 0.1
_LEARNING_RATE, _WEIGHT_DECAY = 0.03, 0.02


@dataclass(frozen=True)
class Shape:
    width: int = 64
    depth: int = 2
    waves: int = 8
    """Learned sine features of each number, which let the network follow fine detail."""
    effort: float = 1.0


def fit_network(table: Table, shape: Shape, device: str = "cpu") -> Fitted:
    """AdamW on the CORAL objective, keeping the running average of the weights that does best out of fold."""
    rng, size = np.random.default_rng(table.seed), len(table.splits[0][0])
    batch = int(np.clip(size // 6, 32, max(128, min(size // 100, 2048))))
    wanted = int(shape.effort * (150 + 8 * size**0.5 + min(size, 250_000) / 25))
    steps = max(wanted, _CHECKS * _STEPS_PER_AVERAGE)
    floats = partial(torch.tensor, dtype=torch.float32, device=device)
    weights = {name: floats(values) for name, values in _start(table, shape, rng).items()}
    averaged = {name: values.clone() for name, values in weights.items()}
    trained = {name: weights[name].requires_grad_() for name in weights if name not in ("start", "mixing")}
    decayed = [name for name in trained if name.startswith(("matrix", "waves", "gate"))]
    decay = _WEIGHT_DECAY * (3000 / max(size, 300)) ** 0.5
    groups = [
        {"params": [trained[name] for name in decayed], "weight_decay": decay},
        {"params": [trained[name] for name in trained if name not in decayed], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)

    dense = torch.from_numpy(table.dense).to(device)
    ranks = torch.from_numpy(table.ranks).to(device)
    loss_fn = CumulativeLinkLoss()
    row_weight = None if (table.weight == 1).all() else floats(table.weight)

    def loss_of(weights: dict[str, Tensor], rows: Tensor) -> tuple[Tensor, Tensor]:
        outputs, flat = logits(weights, functional.embedding(rows, dense)), rows.flatten()
        weight = None if row_weight is None else row_weight[flat]
        return loss_fn(outputs.flatten(0, 1), ranks.index_select(0, flat), sample_weight=weight), outputs

    order = np.array([_shuffles(rows, steps * batch, rng).reshape(steps, batch) for rows, _ in table.splits])
    batches = torch.from_numpy(order.swapaxes(0, 1).copy()).to(device)
    longest = max(len(rows) for _, rows in table.splits)
    held_out = torch.from_numpy(np.array([np.resize(rows, longest) for _, rows in table.splits])).to(device)
    best_loss, idle = np.inf, 0
    with progress("network", steps, table.verbose) as bar, torch.enable_grad():
        for step in range(steps + 1):
            if (steps - step) % (steps // _CHECKS) == 0 or not step:
                loss, outputs = loss_of(averaged, held_out)
                idle = 0 if loss < best_loss else idle + 1
                if not idle:
                    best_loss = loss.item()
                    best = ({name: v.cpu().numpy().copy() for name, v in averaged.items()}, outputs)
            if step == steps or idle == _CHECKS_OF_PATIENCE:
                break
            for group in optimizer.param_groups:
                group["lr"] = _LEARNING_RATE * min(10 * step / steps + 0.1, (1 - step / steps) / 0.9)
            optimizer.zero_grad()
            loss_of(weights, batches[step])[0].backward()
            optimizer.step()
            if (step + 1) % _STEPS_PER_AVERAGE == 0:
                for name, values in trained.items():
                    averaged[name].lerp_(values.detach(), max(_AVERAGE_RATE, _STEPS_PER_AVERAGE / (step + 1)))
            bar.update()
    outputs = torch.cat([part[: len(rows)] for part, (_, rows) in zip(best[1], table.splits, strict=True)])
    return Fitted(NetworkMember(table.dense_encoder, best[0]), pmf_of(outputs))


def _start(table: Table, shape: Shape, rng: np.random.Generator) -> dict[str, Any]:
    """Weights that give every row the levels' frequencies."""
    copies, inputs, numbers = len(table.splits), table.dense.shape[1], len(table.dense_encoder.numeric)
    weights = {"gate": np.ones((copies, 1, inputs))}
    for layer, (before, after) in enumerate(pairwise([inputs, *[shape.width] * shape.depth, table.size])):
        is_hidden = layer < shape.depth
        weights[f"matrix {layer}"] = rng.normal(0, is_hidden / max(before, 1) ** 0.5, (copies, before, after))
        weights[f"bias {layer}"] = rng.normal(0, is_hidden * 0.3, (copies, 1, after))
    if shape.waves and numbers:
        weights["frequency"] = rng.normal(0, 1, (copies, 1, shape.waves, numbers))
        weights["phase"] = rng.normal(0, 3, weights["frequency"].shape)
        weights["waves"] = np.zeros((copies, shape.waves * numbers, shape.width))
    weights["mixing"] = _GAIN * np.vstack([np.ones(table.size - 1), _CUT_DAMPING * np.eye(table.size - 1)])
    return weights | {"start": -get_family("cumulative", "logit").null_thresholds(table.counts)}


def _shuffles(rows: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    return np.concatenate([rng.permutation(rows) for _ in range(length // len(rows) + 1)])[:length]
