"""Where Wald's statistic collapses, the likelihood answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ordinate
from ordinate import fit

pytestmark = pytest.mark.filterwarnings("ignore:Separation")
TRIAL = pd.DataFrame({"y": [1, 1, 1, 2, 2, 2, 3, 3, 4, 4] + [4] * 10, "arm": [0] * 10 + [1] * 10})


@pytest.mark.parametrize("unit", [1, -1, 250])
def test_an_infinite_estimate_has_a_one_sided_interval(unit):
    model = fit("y ~ arm", TRIAL.assign(arm=TRIAL.arm * unit))
    for table in (model.profile_intervals(), model.coefficients()):
        assert sorted(table.loc["arm", ["ci_low", "ci_high"]] * unit) == pytest.approx(
            [2.525789, np.inf], abs=1e-5
        )
    # Without the arm, the levels have their overall shares; with it, the treated cost nothing.
    deviance = 2 * (20 * stats.entropy([3, 3, 2, 12]) - 10 * stats.entropy([3, 3, 2, 2]))
    assert model.coefficients().loc["arm", "p_value"] == pytest.approx(stats.chi2.sf(deviance, 1), rel=1e-4)


def test_a_clear_effect_with_a_huge_error_is_significant_and_stays_so_in_a_file(tmp_path):
    rng, rare = np.random.default_rng(0), np.arange(400) < 30
    x = rng.normal(size=400)
    y = np.where(rare, 0, np.digitize(x + rng.logistic(size=400), [-1, 1]))
    # One far row alone keeps the estimate finite.
    x[0], y[0] = 25, 1
    model = fit("y ~ x + rare", {"y": y, "x": x, "rare": rare * 1})
    row = model.coefficients().loc["rare"]
    assert abs(row["z"]) > 1.3 * abs(row["estimate"] / row["std_error"])
    assert row["z"] ** 2 == pytest.approx(model.term_tests().loc["rare", "statistic"], rel=1e-6)
    assert row["ci_high"] == pytest.approx(model.profile_intervals("rare")["ci_high"].iloc[0])
    assert "come from the likelihood" in str(model.summary())
    ordinate.save(model, tmp_path / "model.ord")
    pd.testing.assert_frame_equal(ordinate.load(tmp_path / "model.ord").coefficients(), model.coefficients())


def grouped_with_a_rare_arm(exceptions):
    rng, group = np.random.default_rng(0), np.arange(400) // 10
    rare, x = (np.arange(400) % 10 == 0) * 1, rng.normal(size=400)
    y = np.digitize(x + rng.normal(size=40)[group] + rng.logistic(size=400), [-1, 1])
    y[rare == 1] = 0
    x[0], y[:exceptions] = 9, 1
    return pd.DataFrame({"y": y, "x": x, "rare": rare, "g": group})


@pytest.mark.parametrize("exceptions", [0, 1])
def test_a_mixed_model_turns_to_the_likelihood_too(exceptions, tmp_path):
    data = grouped_with_a_rare_arm(exceptions)
    model = fit("y ~ x + rare + (1 | g)", data)
    row = model.coefficients().loc["rare"]
    assert row["p_value"] < 1e-8
    at_limit = fit("y ~ x + offset(pinned) + (1 | g)", data.assign(pinned=data.rare * row["ci_high"]))
    assert 2 * (model.loglik_ - at_limit.loglik_) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=0.02)
    ordinate.save(model, tmp_path / "model.ord")
    pd.testing.assert_series_equal(ordinate.load(tmp_path / "model.ord").coefficients().loc["rare"], row)


@pytest.mark.parametrize("random", ["", " + (1 | g)"])
def test_hypotheses_and_terms_turn_to_the_likelihood(random):
    data = grouped_with_a_rare_arm(0)
    model = fit("y ~ x + rare" + random, data)
    table = model.wald_test(["rare = 0", "x = 1"])
    for row, formula in (("rare = 0", "y ~ x"), ("joint", "y ~ offset(x)")):
        ratio = 2 * (model.loglik_ - fit(formula + random, data).loglik_)
        assert table.loc[row, "statistic"] == pytest.approx(ratio, rel=1e-3)
    equal = 2 * (model.loglik_ - fit("y ~ I(x + rare)" + random, data).loglik_)
    assert model.wald_test("x = rare")["statistic"].item() == pytest.approx(equal, rel=1e-3)
    bare = model.without_training_rows()
    for p_values in (model.term_tests(), bare.term_tests(), bare.wald_test("rare")):
        assert p_values["p_value"].iloc[-1] < 1e-8
    assert bare.wald_test("x = rare")["p_value"].isna().all()


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
def test_two_groups_against_two_stay_few_when_they_are_separated(tmp_path):
    counts = np.array([[6, 3, 1], [1, 3, 6], [0, 0, 10], [0, 0, 10]])
    g, y = (each.ravel().repeat(counts.ravel()) for each in np.indices(counts.shape))
    data = {"y": y, "x": g // 2, "g": g}
    model = fit("y ~ x + (1 | g)", data)
    exact = stats.f.sf(2 * np.expm1((model.loglik_ - fit("y ~ (1 | g)", data).loglik_) / 2), 1, 2)
    ordinate.save(model, tmp_path / "model.ord")
    for each in (model, ordinate.load(tmp_path / "model.ord")):
        for table in (each.coefficients(), each.wald_test("x = 0")):
            assert table["p_value"].item() == pytest.approx(exact, rel=0.02)


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
def test_a_term_with_a_separated_category_is_never_cleared_by_wald(tmp_path):
    counts = np.array([[3, 4, 3], [7, 2, 1], [0, 0, 3], [3, 3, 4]])
    g, y = (each.ravel().repeat(counts.ravel()) for each in np.indices(counts.shape))
    model = fit("y ~ C(g)", {"y": y, "g": g})
    assert model.term_tests("wald")["p_value"].item() == pytest.approx(model.term_tests()["p_value"].item())
    ordinate.save(model, tmp_path / "model.ord")
    assert np.isnan(ordinate.load(tmp_path / "model.ord").term_tests()["p_value"].item())


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
def test_a_slope_that_a_separation_needs_has_its_test():
    z = [-2.5, -0.85, -0.6, 0.2, 0.3, 1, -1.1, -0.15, 0.4, 1.3]
    data = {"x": [0] * 6 + [1] * 4, "z": z, "y": [0, 0, 1, 1, 2, 2, 1, 1, 2, 2]}
    row = fit("y ~ x + z", data).coefficients().loc["x"]
    # The full model fits perfectly, so its log-likelihood is 0.
    assert row["p_value"] == pytest.approx(stats.chi2.sf(-2 * fit("y ~ z", data).loglik_, 1), rel=1e-3)
    assert 0 < row["ci_low"] < row["ci_high"] == np.inf


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
def test_a_fit_that_did_not_converge_gives_no_likelihood_ratio():
    data = {"g": np.arange(60) // 5, "y": np.arange(60) // 5 % 3, "x": np.arange(60) % 5}
    small, large = fit("y ~ (1 | g)", data), fit("y ~ x + (1 | g)", data)
    assert np.isnan(ordinate.likelihood_ratio_test(small, large)["p_value"].iloc[1])
    with pytest.raises(ordinate.InputError, match="not converged"):
        large.profile_intervals()
