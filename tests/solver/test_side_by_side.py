"""Profiles and term tests that are solved together are those of one refit at a time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordinate import fit
from ordinate.solver.together import Together


def answers():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.normal(size=300), "year": rng.normal(2000, 5, 300), "b": rng.choice(list("uvw"), 300)}
    )
    latent = data.x + (data.b == "v") + rng.logistic(size=300)
    return data.assign(
        y=np.digitize(latent, [-1, 0, 1, 2]), n=rng.integers(4, size=300), z=rng.integers(2, size=300)
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"link": "cloglog", "frequency_weights": "n"},
        {"family": "sequential", "link": "probit"},
        {"family": "adjacent"},
        {"thresholds": "equidistant", "nominal": "~ z"},
        {"nominal": "~ z"},
        {"scale": "~ z + n"},
    ],
)
def test_both_routes_agree(options, monkeypatch):
    def results():
        model = fit("y ~ x * b + year + offset(x / 3)", answers(), **options)
        return model.term_tests().iloc[:, :3], model.profile_intervals()

    solved, pinned = [], Together.pinned
    monkeypatch.setattr(Together, "pinned", lambda *given: solved.append(pinned(*given)) or solved[-1])
    together = results()
    assert np.isfinite(np.concatenate([losses for _, losses, _ in solved])).mean() > 0.8
    monkeypatch.setattr(Together, "can_pin", False)
    for ours, theirs in zip(together, results(), strict=True):
        assert_allclose(ours, theirs, atol=1e-6)
