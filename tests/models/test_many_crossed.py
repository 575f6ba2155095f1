"""Crossed models too large to decompose, against the decomposition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import all_estimates

from ordinate import fit
from ordinate.solver.mixed import iterative, laplace


def ratings(rows=3000, people=200, items=150, seed=0):
    rng = np.random.default_rng(seed)
    fame = rng.lognormal(size=items)
    person, item, x = (
        rng.integers(people, size=rows),
        rng.choice(items, rows, p=fame / fame.sum()),
        rng.normal(size=rows),
    )
    shared = (
        rng.normal(size=people)[person] * (1 + x / 3)
        + 0.7 * rng.normal(size=items)[item]
        + 0.3 * np.sin(item % 8)
    )
    shared += 0.4 * x * (rng.normal(size=items)[item] + rng.normal(size=people)[person])
    y = np.digitize(x / 2 + shared + rng.logistic(size=rows), [-1, 0, 1.5])
    return pd.DataFrame({"y": y, "x": x, "person": person, "item": item, "kind": item % 8, "odd": person % 2})


@pytest.mark.parametrize("most_dense", [0, 1000])
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("(1 | person) + (1 | item)", {}),
        ("(1 | person) + (1 | item) + (1 | kind)", {"link": "probit"}),
        ("(1 + x | person) + (1 + x | item)", {"nominal": "~ odd", "scale": "~ odd"}),
    ],
)
def test_the_iterative_fit_is_within_a_tenth_of_an_error_of_the_exact_one(
    terms, options, most_dense, monkeypatch
):
    exact = fit(f"y ~ x + {terms}", ratings(), quadrature_points=1, **options)
    monkeypatch.setattr(laplace, "_MOST_QUICK_EFFECTS", 0)
    monkeypatch.setattr(laplace, "_MOST_DENSE_EFFECTS", most_dense)
    quick = fit(f"y ~ x + {terms}", ratings(), quadrature_points=1, **options)
    assert quick.loglik_ == pytest.approx(exact.loglik_, abs=1e-3 if most_dense else 0.7)
    for table, column in (
        (all_estimates, "estimate"),
        (type(exact).variance_components, "std_dev"),
        (type(exact).group_effects, "estimate"),
    ):
        ours, theirs = table(quick), table(exact)
        assert (abs(ours[column] - theirs[column]) / theirs["std_error"]).max() < (
            0.005 if most_dense else 0.1
        )
        assert np.quantile(abs(ours["std_error"] / theirs["std_error"] - 1), 0.95) < 0.05


def test_the_log_determinant_is_right_on_average(monkeypatch):
    training = fit("y ~ x + (1 | person) + (1 | item)", ratings()).fit_.training
    data, optimum, _ = training.mixed.maximise(training.rows, training.solution)
    monkeypatch.setattr(laplace, "_MOST_QUICK_EFFECTS", 0)
    monkeypatch.setattr(laplace, "_MOST_DENSE_EFFECTS", 0)
    monkeypatch.setattr(iterative, "_FEWEST_PROBES", 3000)
    monkeypatch.setattr(iterative, "_MOST_PROBES", 3000)
    loss, gradient = laplace.Laplace(data)(optimum.parameters)
    assert loss == pytest.approx(optimum.loss, abs=0.05)
    assert_allclose(np.linalg.solve(np.linalg.cholesky(optimum.hessian), gradient), 0, atol=0.02)
    assert laplace.Laplace(data)(optimum.parameters)[0] == loss
