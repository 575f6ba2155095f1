"""A tabular network as plain arrays: the function that they stand for, and its gradient.

It is written on NumPy, so that no learner loads torch's OpenMP runtime beside LightGBM's, which crashes on macOS.
`xp` is torch only for training on another device.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinate._utils.threads import map_threaded
from ordinate.core import Array, OrdinalDistribution, blocks
from ordinate.models.learners.dense import DenseEncoder

_FREQUENCY_GAIN = 4.0
Weights = dict[str, Array]


class Pass:
    """From inputs (copies, N, P) to `logits` (copies, N, K-1): one shared score, plus damped terms for each cut."""

    def __init__(self, weights: Weights, inputs: Array, xp: Any = np) -> None:
        self.weights, self.inputs, self.xp = weights, inputs, xp
        self.layers, self._gates = [gated := inputs * weights["gate"]], []
        hidden = gated @ weights["matrix 0"]
        hidden += weights["bias 0"]
        if "waves" in weights:
            self._numbers = gated[:, :, None, : weights["phase"].shape[-1]]
            self._angles = weights["phase"] + self._numbers * (_FREQUENCY_GAIN * weights["frequency"])
            self._damping = weights["waves"].shape[1] ** -0.5
            self._waves = xp.sin(self._angles).reshape(*hidden.shape[:2], -1)
            hidden += self._waves @ (weights["waves"] * self._damping)
        while f"matrix {(layer := len(self.layers))}" in weights:
            self._gates.append(sigmoid(hidden, xp))
            hidden *= self._gates[-1]
            self.layers.append(hidden)
            hidden = hidden @ weights[f"matrix {layer}"]
            hidden += weights[f"bias {layer}"]
        self.logits = hidden @ weights["mixing"] + weights["start"]

    def backward(self, by_logit: Array, gradients: Weights) -> None:
        """Fills `gradients`, given the loss's gradient in the logits."""
        weights, xp = self.weights, self.xp
        by_hidden = by_logit @ weights["mixing"].T
        for layer in reversed(range(len(self.layers))):
            xp.matmul(self.layers[layer].swapaxes(1, 2), by_hidden, out=gradients[f"matrix {layer}"])
            gradients[f"bias {layer}"][:, 0] = xp.einsum("cnh->ch", by_hidden)
            by_input = by_hidden @ weights[f"matrix {layer}"].swapaxes(1, 2)
            if layer:
                gate = self._gates[layer - 1]
                by_hidden = 1 - gate
                by_hidden *= self.layers[layer]
                by_hidden += gate
                by_hidden *= by_input
        if "waves" in weights:
            gradients["waves"][:] = self._waves.swapaxes(1, 2) @ by_hidden * self._damping
            by_wave = by_hidden @ (weights["waves"] * self._damping).swapaxes(1, 2)
            by_angle = by_wave.reshape(self._angles.shape) * xp.cos(self._angles)
            gradients["phase"][:, 0] = by_angle.sum(1)
            gradients["frequency"][:, 0] = _FREQUENCY_GAIN * (by_angle * self._numbers).sum(1)
            by_number = xp.einsum("cnwp,cwp->cnp", by_angle, _FREQUENCY_GAIN * weights["frequency"][:, 0])
            by_input[:, :, : by_number.shape[2]] += by_number
        gradients["gate"][:, 0] = xp.einsum("cnp,cnp->cp", by_input, self.inputs)


def sigmoid(values: Array, xp: Any = np) -> Array:
    result = values * 0.5
    xp.tanh(result, out=result)
    result *= 0.5
    result += 0.5
    return result


@dataclass(frozen=True)
class NetworkMember:
    encoder: DenseEncoder
    weights: dict[str, np.ndarray]

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        # In float64, so that a row's prediction does not depend on its batch.
        weights = {name: values.astype(np.float64) for name, values in self.weights.items()}

        def block_pmf(rows: slice) -> np.ndarray:
            logits = Pass(weights, self.encoder.encode(matrix[rows])[None]).logits
            return pmf_of(np.concatenate(logits)).reshape(*logits.shape[:2], -1).mean(0)

        return np.concatenate(map_threaded(block_pmf, blocks(len(matrix), 256)))


def pmf_of(logits: np.ndarray) -> np.ndarray:
    return OrdinalDistribution.from_logits(logits.astype(np.float64)).pmf
