"""The sequential family on a long scale is a binary regression on each step that a row reaches."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ordinate import OrdinalRegression
from ordinate.solver import likelihood

LEVELS = 30


def stages(outlier=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3))
    latent = X @ [1, -0.5, 0] + rng.logistic(size=len(X))
    X[latent.argmax(), 0] += outlier
    return X, latent.argsort().argsort() * LEVELS // len(X), rng.integers(1, 4, len(X))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("outlier", [0, 500])
def test_it_is_the_logistic_regression_of_passing_each_step(layout, outlier):
    X, y, weight = stages(outlier)
    rows, steps = np.nonzero(y[:, None] >= np.arange(LEVELS - 1))
    design = np.c_[X[rows], -np.eye(LEVELS - 1)[steps]]
    binary = LogisticRegression(alpha=0, fit_intercept=False, solver="newton-cholesky", tol=1e-13)
    passing = binary.fit(design, y[rows] > steps, weight[rows]).predict_proba(design)
    information = design.T @ (design * (passing.prod(1) * weight[rows])[:, None])

    model = OrdinalRegression(family="sequential").fit(layout(X), y, sample_weight=weight)
    np.testing.assert_allclose(np.append(model.coef_, model.thresholds_), binary.coef_[0], atol=1e-8)
    errors = np.linalg.inv(information).diagonal()[:3] ** 0.5
    np.testing.assert_allclose(model.coefficients()["std_error"], errors, rtol=1e-8)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog", "cauchit"])
def test_the_grid_gives_the_plain_sums(link, monkeypatch):
    X, y, _ = stages()
    gridded = OrdinalRegression(family="sequential", link=link).fit(X, y)
    monkeypatch.setattr(likelihood, "LEAST_CUTS", LEVELS)
    plain = OrdinalRegression(family="sequential", link=link).fit(X, y)
    assert gridded.loglik_ != plain.loglik_
    assert gridded.loglik_ == pytest.approx(plain.loglik_, abs=1e-6)
    np.testing.assert_allclose(
        gridded.coefficients().iloc[:, :2], plain.coefficients().iloc[:, :2], atol=1e-8
    )
