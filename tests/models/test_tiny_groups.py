"""Random slopes in groups of a few rows, against the likelihood integrated on a fixed grid."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from ordinate import InputError, fit
from ordinate.solver.mixed.two_levels import TwoLevels

GROUPS = 200


def visits(times, seed=0):
    rng, g = np.random.default_rng(seed), np.arange(GROUPS).repeat(times)
    t, x = np.tile(np.linspace(-1, 1, times), GROUPS), rng.normal(size=len(g))
    latent = x + (2 * rng.normal(size=GROUPS))[g] + t * rng.normal(size=GROUPS)[g] + rng.logistic(size=len(g))
    return pd.DataFrame({"y": np.digitize(latent, [-1, 1]), "x": x, "t": t, "g": g, "site": g % 10})


def exact_loglik(data, thresholds, slope, root):
    nodes, weights = special.roots_hermitenorm(33)
    effects = root @ np.reshape(np.meshgrid(nodes, nodes), (2, -1))
    score = slope * data.x.to_numpy()[:, None] + effects[0] + np.outer(data.t, effects[1])
    edges, y = np.r_[-np.inf, thresholds, np.inf], data.y.to_numpy()
    rows = special.expit(edges[y + 1, None] - score) - special.expit(edges[y, None] - score)
    groups = rows.reshape(GROUPS, -1, len(nodes) ** 2).prod(1)
    return np.log(groups @ np.outer(weights, weights).ravel() / weights.sum() ** 2).sum()


@pytest.mark.parametrize("bar", ["|", "||"])
def test_random_slopes_reach_the_maximum_of_the_exact_likelihood(bar):
    data = visits(3)
    model, free = fit(f"y ~ x + (1 + t {bar} g)", data), np.tri(2) if bar == "|" else np.eye(2)
    covariance = model.fit_.random.root @ model.fit_.random.root.T

    def loss(values):
        root = np.zeros((2, 2))
        root[free > 0] = values[3:]
        return -exact_loglik(data, values[:2], values[2], root)

    ours = np.r_[model.thresholds_, model.coef_, np.linalg.cholesky(covariance)[free > 0]]
    best = optimize.minimize(loss, ours, options={"gtol": 1e-3})
    assert_allclose(ours, best.x, atol=0.005)
    assert model.loglik_ == pytest.approx(-best.fun, abs=0.005)
    step = 1e-3 * np.eye(len(ours))
    hessian = [
        [loss(ours + a + b) - loss(ours + a) - loss(ours + b) + loss(ours) for a in step] for b in step
    ]
    error = np.sqrt(np.linalg.inv(np.array(hessian) / 1e-6)[2, 2])
    assert model.coefficients().loc["x", "std_error"] == pytest.approx(error, rel=0.01)
    plain = fit(f"y ~ x + (1 + t {bar} g)", data, quadrature_points=1)
    assert plain.variance_components()["variance"].iloc[0] < 0.85 * covariance[0, 0]


def test_an_idle_second_factor_leaves_the_correction_of_random_slopes():
    data = visits(3, seed=1)
    alone, nested = fit("y ~ x + (1 + t | g)", data), fit("y ~ x + (1 + t | g) + (1 | site)", data)
    assert_allclose(nested.coef_, alone.coef_, rtol=0.02)
    assert nested.loglik_ >= alone.loglik_ - 0.05


def test_a_fixed_rule_agrees_with_the_default():
    data = visits(4)
    fixed, default = (fit("y ~ x + (1 + t | g)", data, quadrature_points=points) for points in (21, None))
    assert_allclose(
        fixed.variance_components()["variance"], default.variance_components()["variance"], rtol=2e-3
    )


@pytest.mark.parametrize("term", ["(1 + t | g)", "(1 + t || g)", "(0 + C(t) | g)"])
def test_effects_that_only_repeat_the_noise_are_refused(term):
    with pytest.raises(InputError, match=r"Keep the intercept alone: \(1 \| g\)"):
        fit(f"y ~ x + {term}", visits(2))


def test_two_rows_bear_a_slope_on_a_variable_that_differs_between_groups():
    assert np.isfinite(fit("y ~ x + (1 + x | g)", visits(2)).loglik_)


def test_effects_that_correlate_perfectly_get_no_interval():
    rng, g = np.random.default_rng(0), np.arange(30).repeat(20)
    x = np.tile(np.linspace(-1, 1, 20), 30)
    # Every group has the same noise, so the slopes vary less than chance alone would have them.
    latent = rng.normal(size=30)[g] * (1 + x) + np.tile(rng.logistic(size=20), 30)
    model = fit("y ~ x + (1 + x | g)", {"y": np.digitize(latent, [-1, 1]), "x": x, "g": g})
    assert np.linalg.matrix_rank(model.random_covariance(), 1e-8) == 1
    assert model.group_effects()["ci_low"].isna().all()


@pytest.mark.parametrize("seed", range(4))
def test_a_larger_model_does_not_report_a_lower_likelihood(seed):
    data = visits(3, seed).query("g < 60")
    logliks = [fit(f"y ~ x + ({term} g)", data).loglik_ for term in ("1 |", "1 + t ||", "1 + t |")]
    assert np.diff(logliks).min() > -0.25


def families(count, seed=0):
    """Each has two children, in no order, who are rated three times."""
    rng = np.random.default_rng(seed)
    child = rng.permutation(2 * count)[np.arange(6 * count) // 3]
    data = pd.DataFrame(
        {"x": rng.normal(size=6 * count), "child": child, "g": np.arange(6 * count) // 6, "b": child % 2}
    )
    latent = (
        data.x
        + 1.5 * rng.normal(size=2 * count)[child]
        + 1.5 * rng.normal(size=count)[data.g]
        + rng.logistic(size=6 * count)
    )
    return data.assign(y=np.digitize(latent, [-1, 1]))


def test_two_tiny_levels_have_the_exact_likelihood():
    model = fit("y ~ x + (1 | g) + (1 | child)", data := families(100))
    outer, inner = model.variance_components()["std_dev"]
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    score, cuts = (
        data.x.to_numpy() * model.coef_ + (outer * nodes[:, None] + inner * nodes)[..., None],
        np.r_[-np.inf, model.thresholds_, np.inf],
    )
    by_child = (
        (special.expit(cuts[data.y + 1] - score) - special.expit(cuts[data.y] - score))
        .reshape(60, 60, -1, 3)
        .prod(3)
    )
    by_family = weights @ (weights @ by_child / weights.sum()).reshape(60, -1, 2).prod(2) / weights.sum()
    assert model.loglik_ == pytest.approx(np.log(by_family).sum(), abs=0.01)
    assert "Laplace" not in model.summary().facts["Solver"]
    assert (model.profile_intervals("g").iloc[0, 1:] - outer).prod() < 0


def test_the_derivatives_at_two_levels_are_those_of_their_loss():
    training = fit("y ~ x + (1 | g) + (1 | child)", families(40), nominal="~ b", scale="~ x").fit_.training
    data, optimum, _ = training.mixed.maximise(training.rows, training.solution)
    at, totals = optimum.parameters + 0.03, lambda at: TwoLevels(data).totals(at, 17)
    pairs = [(totals(at + step), totals(at - step)) for step in 1e-4 * np.eye(len(at))]
    np.testing.assert_allclose(
        totals(at).gradient, [(up.loss - down.loss) / 2e-4 for up, down in pairs], atol=1e-3
    )
    np.testing.assert_allclose(
        totals(at).hessian.dense(), [(up.gradient - down.gradient) / 2e-4 for up, down in pairs], atol=1e-2
    )
