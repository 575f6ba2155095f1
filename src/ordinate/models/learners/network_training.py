"""Trains the tabular network: one copy for each split, all trained side by side in batched matrix products."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ordinate._utils.progress import progress
from ordinate._utils.threads import map_threaded, single_threaded_blas
from ordinate.core import Array, get_family
from ordinate.models.learners.network import NetworkMember, Pass, Weights, pmf_of, sigmoid
from ordinate.models.learners.table import NEVER, Deadline, Fitted, Table

_GAIN, _CUT_DAMPING = 3.0, 0.3
_CHECKS, _CHECKS_OF_PATIENCE = 12, 3
_STEPS_PER_AVERAGE, _AVERAGE_RATE = 4, 0.1
_LEARNING_RATE, _WEIGHT_DECAY = 0.03, 0.02
_LEAST_ROWS_FOR_TWO_THREADS = 1_000


@dataclass(frozen=True)
class Shape:
    width: int = 64
    depth: int = 2
    waves: int = 8
    """Learned sine features of each number, which let the network follow fine detail."""
    effort: float = 1.0


class AdamW:
    """All trained weights lie in one vector, so that a step is a few operations. It keeps their running average."""

    def __init__(self, start: dict[str, np.ndarray], decay: float, parts: int, xp: Any, put: Any) -> None:
        fixed = {name: put(start[name].astype(np.float32)) for name in ("start", "mixing")}
        trained = {name: values for name, values in start.items() if name not in fixed}
        flat = np.concatenate([values.ravel() for values in trained.values()], dtype=np.float32)
        is_decayed = [name.startswith(("matrix", "waves", "gate")) for name in trained]
        sizes = [values.size for values in trained.values()]
        self._flat, self._average, self._mean, self._square, *self._parts = (
            put(flat * share) for share in (1, 1, 0, 0, *[0] * parts)
        )
        self._decay, self._xp, self._steps = put(np.repeat(is_decayed, sizes) * np.float32(decay)), xp, 0
        spans = dict(zip(trained, pairwise(accumulate(sizes, initial=0)), strict=True))
        self.weights, self.averaged, *self.gradients = (
            fixed | {name: vector[slice(*span)].reshape(start[name].shape) for name, span in spans.items()}
            for vector in (self._flat, self._average, *self._parts)
        )

    def step(self, rate: float) -> None:
        self._steps += 1
        self._mean *= 0.9
        gradient = sum(self._parts[1:], self._parts[0])
        self._mean += gradient
        gradient *= gradient
        self._square *= 0.95
        self._square += gradient
        move = self._xp.sqrt(self._square)
        move += 1e-8
        self._xp.divide(self._mean, move, out=move)
        move *= rate * 0.1 / (1 - 0.9**self._steps) * ((1 - 0.95**self._steps) / 0.05) ** 0.5
        self._flat -= move
        if self._steps % _STEPS_PER_AVERAGE == 0:
            self._flat *= 1 - _STEPS_PER_AVERAGE * rate * self._decay
            self._average += (self._flat - self._average) * max(
                _AVERAGE_RATE, _STEPS_PER_AVERAGE / self._steps
            )


def fit_network(table: Table, shape: Shape, device: str = "cpu", deadline: Deadline = NEVER) -> Fitted:
    """AdamW on the CORAL objective, keeping the running average of the weights that does best out of fold."""
    rng, size = np.random.default_rng(table.seed), len(table.splits[0][0])
    batch = int(np.clip(size // 6, 32, max(128, min(size // 100, 2048))))
    wanted = int(shape.effort * (150 + 8 * size**0.5 + min(size, 250_000) / 25))
    steps = max(wanted, _CHECKS * _STEPS_PER_AVERAGE)
    xp, put, fetch = _arrays_on(device)
    # The parts of a batch go to threads. Their number is fixed, so that every machine sums alike.
    parts = 1 + (xp is np and batch * len(table.splits) >= _LEAST_ROWS_FOR_TWO_THREADS)
    optimizer = AdamW(
        _start(table, shape, rng), _WEIGHT_DECAY * (3000 / max(size, 300)) ** 0.5, parts, xp, put
    )
    above = table.ranks[:, None] > np.arange(table.size - 1)
    dense, targets, weight = (
        put(np.asarray(each, np.float32)) for each in (table.dense, above, table.weight)
    )
    order = np.array([_shuffles(rows, steps * batch, rng).reshape(steps, batch) for rows, _ in table.splits])
    batches = put(order.swapaxes(0, 1).copy())

    def backward(whole: Array, part: int) -> None:
        forward = Pass(optimizer.weights, dense[rows := whole[:, part::parts]], xp)
        by_logit = (sigmoid(forward.logits, xp) - targets[rows]) * (weight[rows][:, :, None] / batch)
        forward.backward(by_logit, optimizer.gradients[part])

    def held_out_logits(weights: Weights) -> np.ndarray:
        parts = [
            fetch(Pass(_copies(weights, slice(place, place + 1)), dense[put(rows)][None], xp).logits[0])
            for place, (_, held_out) in enumerate(table.splits)
            for rows in np.array_split(held_out, len(held_out) // 2048 + 1)
            if len(rows)
        ]
        return np.concatenate(parts)

    best_loss, idle, signs = np.inf, 0, np.where(above[table.held_out], np.float32(-1), np.float32(1))
    with progress("network", steps, table.verbose) as bar, single_threaded_blas():
        allowed, checks = max(deadline.left, 1e-6), 0
        for step in range(steps + 1):
            # Short of time, the schedule follows the clock.
            done = max(step / steps, 0 if np.isinf(allowed) else 1 - deadline.left / allowed)
            if done * _CHECKS >= checks:
                checks = int(done * _CHECKS) + 1
                logits = held_out_logits(optimizer.averaged)
                loss = table.weight[table.held_out] @ np.logaddexp(0, signs * logits).sum(1)
                idle = 0 if loss < best_loss else idle + 1
                if not idle:
                    best_loss, best_logits = loss, logits
                    best = {name: fetch(values).copy() for name, values in optimizer.averaged.items()}
            if done >= 1 or idle == _CHECKS_OF_PATIENCE:
                break
            map_threaded(partial(backward, batches[step]), range(parts))
            optimizer.step(_LEARNING_RATE * min(10 * done + 0.1, (1 - done) / 0.9))
            bar.update()
    return Fitted(NetworkMember(table.dense_encoder, _copies(best, table.kept)), pmf_of(best_logits))


def _arrays_on(device: str) -> tuple[Any, Any, Any]:
    """The array library, and the functions that carry an array there and back."""
    if device == "cpu":
        return np, np.asarray, np.asarray
    import torch

    return torch, partial(torch.as_tensor, device=device), lambda tensor: tensor.cpu().numpy()


def _copies(weights: Weights, places: slice) -> dict[str, Array]:
    return {name: values[places] if values.ndim > 2 else values for name, values in weights.items()}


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
