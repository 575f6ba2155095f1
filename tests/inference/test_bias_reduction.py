import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special
from tables import D, expected

import ordinate
from ordinate import InputError, SeparationWarning, fit

R = expected("bias")
DATA = D[:60].assign(
    high=lambda d: (d.y > 2) * 1, few=lambda d: d.y.clip(1, 3), sure=lambda d: d.high * (d.x > 0.5)
)
TRIAL = pd.DataFrame({"y": [1, 1, 1, 2, 2, 2, 3, 3, 4, 4] + [4] * 10, "arm": [0] * 10 + [1] * 10})


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_two_levels_agree_with_brglm2(link):
    table = fit("high ~ x + sure", DATA, link=link, bias_reduction=True).coefficients()
    assert_allclose(table[["estimate", "std_error"]], pd.DataFrame(R[link]), rtol=1e-5)


def test_adjacent_categories_agree_with_bracl():
    table = fit("few ~ x + sure", DATA, family="adjacent", bias_reduction=True).coefficients()
    assert_allclose(table[["estimate", "std_error"]], pd.DataFrame(R["adjacent"]) * [-1, 1], rtol=1e-5)


def test_thresholds_alone_are_the_empirical_logits():
    # Kosmidis: a half is added to the first level and to the last.
    below = np.array([3, 6, 8])
    assert_allclose(
        fit("y ~ 1", TRIAL, bias_reduction=True).thresholds_, special.logit((below + 0.5) / 21), atol=1e-6
    )


def test_it_is_the_remedy_for_separation(tmp_path):
    with pytest.warns(SeparationWarning, match="bias_reduction=True"):
        fit("y ~ arm", TRIAL)
    model = fit("y ~ arm", TRIAL, bias_reduction=True)
    assert 0 < model.coefficients()["ci_low"].item() < model.coefficients()["ci_high"].item() < 10
    counted = fit(
        "y ~ arm", TRIAL.value_counts().reset_index(), frequency_weights="count", bias_reduction=True
    )
    assert_allclose(counted.coefficients(), model.coefficients(), rtol=1e-5)
    ordinate.save(model, tmp_path / "m.ord")
    assert str(ordinate.load(tmp_path / "m.ord").summary()) == str(model.summary())
    with pytest.raises(InputError, match="does not combine with clusters"):
        fit("y ~ x", D, cluster="g", bias_reduction=True)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
def test_small_tables_converge_with_little_bias(family):
    def slope(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=15)
        y = np.digitize(1.5 * x + rng.logistic(size=15), [-0.7, 0.7])
        return fit("y ~ x", {"y": y, "x": x}, family=family, bias_reduction=True).coef_.item()

    slopes = [slope(seed) for seed in range(60)]
    assert np.mean(slopes) == pytest.approx(1.5, abs=0.25 if family == "cumulative" else 0.6)


@pytest.mark.parametrize("family", ["cumulative", "sequential"])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog", "cauchit"])
def test_complete_separation_gets_a_finite_estimate(family, link):
    model = fit(
        "y ~ x", {"x": np.arange(6.0), "y": [0, 0, 1, 1, 2, 2]}, family=family, link=link, bias_reduction=True
    )
    assert model.converged_
    assert 0 < model.coef_.item() < 5


@pytest.mark.parametrize("family", ["cumulative", "sequential"])
def test_four_levels_solve_firth_s_equation(family):
    """U + tr(F^-1 (P + Q)) / 2 = 0, with each expectation summed over the levels and each derivative from torch."""
    data = D[:40]
    model = fit("y ~ x + z", data, family=family, bias_reduction=True)
    X, cuts = torch.tensor(data[["x", "z"]].to_numpy()), len(model.thresholds_)

    def log_pmf(at):
        below = torch.sigmoid(at[:cuts] - (X @ at[cuts:])[:, None])
        above = 1 - below if family == "cumulative" else (1 - below).cumprod(1)
        return torch.log(-torch.diff(above, prepend=torch.ones(40, 1), append=torch.zeros(40, 1)))

    at = torch.tensor(np.r_[model.thresholds_, model.coef_])
    pmf, scores, curvatures = (
        log_pmf(at).exp(),
        torch.func.jacrev(log_pmf)(at),
        torch.func.jacrev(torch.func.jacrev(log_pmf))(at),
    )
    products = scores[..., None] * scores[..., None, :]
    inverse = torch.einsum("nk,nkab->ab", pmf, products).inverse()
    adjustment = torch.einsum("ab,nk,nkab,nkt->t", inverse, pmf, products + curvatures, scores) / 2
    observed = scores[np.arange(40), np.searchsorted(model.levels_, data.y)].sum(0)
    assert_allclose(observed + adjustment, 0, atol=1e-5)
    assert_allclose(model.covariance(), inverse, atol=1e-6)
