"""A fitted tabular network: plain arrays, and the function that they stand for."""

from dataclasses import dataclass

import numpy as np

from ordinate.core import Array, OrdinalDistribution, blocks
from ordinate.models.learners.encoding import DenseEncoder

_FREQUENCY_GAIN = 4.0


def logits(weights: dict[str, Array], inputs: Array) -> Array:
    """(copies, N, inputs) to (copies, N, K-1): one shared score, plus damped terms for each cut."""
    import torch

    inputs = inputs * weights["gate"]
    hidden = torch.baddbmm(weights["bias 0"], inputs, weights["matrix 0"])
    if "waves" in weights:
        numbers = inputs[:, :, None, : weights["phase"].shape[-1]]
        angles = torch.addcmul(weights["phase"], numbers, weights["frequency"], value=_FREQUENCY_GAIN)
        waves = angles.sin().flatten(2)
        hidden = torch.baddbmm(hidden, waves, weights["waves"], alpha=waves.shape[2] ** -0.5)
    layer = 1
    while f"matrix {layer}" in weights:
        active = torch.nn.functional.silu(hidden)
        hidden = torch.baddbmm(weights[f"bias {layer}"], active, weights[f"matrix {layer}"])
        layer += 1
    outputs = torch.addmm(weights["start"], hidden.flatten(0, 1), weights["mixing"])
    return outputs.unflatten(0, hidden.shape[:2])


@dataclass(frozen=True)
class NetworkMember:
    encoder: DenseEncoder
    weights: dict[str, np.ndarray]

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        import torch

        # In float64, so that a row's prediction does not depend on its batch.
        weights = {name: torch.tensor(values, dtype=torch.float64) for name, values in self.weights.items()}
        copies, parts = len(weights["gate"]), []
        for rows in blocks(len(matrix), 128):
            inputs = torch.from_numpy(self.encoder.encode(matrix[rows])).double().expand(copies, -1, -1)
            pmf = pmf_of(logits(weights, inputs).flatten(0, 1))
            parts.append(pmf.reshape(copies, inputs.shape[1], -1).mean(0))
        return np.concatenate(parts)


def pmf_of(outputs: Array) -> np.ndarray:
    return OrdinalDistribution.from_logits(outputs.cpu().double().numpy()).pmf
