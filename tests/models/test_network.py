"""The tabular network's own gradient and optimiser, against torch's."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from tables import simulate

from ordinate import OrdinalMLP
from ordinate.models.learners.network import Pass


def test_the_gradient_is_that_of_finite_differences():
    rng, (X, y) = np.random.default_rng(0), simulate(60)
    fitted = OrdinalMLP(width=5, effort=0.1, random_state=0).fit(X, y).member_.weights
    weights = {name: rng.normal(size=values.shape) for name, values in fitted.items()}
    inputs = rng.normal(size=(len(weights["gate"]), 7, X.shape[1]))
    forward, gradients = Pass(weights, inputs), {name: 0 * values for name, values in weights.items()}
    forward.backward(by_logit := rng.normal(size=forward.logits.shape), gradients)
    for name in weights.keys() - {"start", "mixing"}:
        move = 1e-6 * rng.normal(size=weights[name].shape)
        up, down = (Pass(weights | {name: weights[name] + side * move}, inputs).logits for side in (1, -1))
        assert (gradients[name] * move).sum() == pytest.approx(((up - down) * by_logit).sum() / 2, rel=1e-5)


@pytest.mark.parametrize("device", ["cpu:0", *["cuda"] * torch.cuda.is_available()])
def test_training_on_a_torch_device_gives_the_same_network(device):
    X, y = simulate(200)
    plain, other = (OrdinalMLP(effort=0.2, device=each, random_state=0).fit(X, y) for each in ("cpu", device))
    assert_allclose(other.predict_proba(X), plain.predict_proba(X), atol=0.01)
