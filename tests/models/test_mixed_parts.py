"""Mixed models with nominal and scale terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from tables import D, all_estimates, expected, public, wine

import ordinate
from ordinate import fit
from ordinate.solver.mixed.quadrature import Quadrature

R = expected("mixed_parts")
ARTHRITIS = public("multgee", "arthritis").dropna()
FORMULA = "y ~ time + baseline + (1 | id)"
PARTS = {"nominal": "~ b", "scale": "~ z"}


@pytest.mark.parametrize("part", ["nominal", "scale"])
def test_agrees_with_clmm2(part):
    model, r = fit(FORMULA, ARTHRITIS, **{part: "~ trt"}), R[part]
    table = all_estimates(model)
    # R adds nominal effects to the thresholds, where we add them to the score.
    signs = np.where(table.index.str.contains("@"), -1, 1)
    assert model.loglik_ == pytest.approx(r["loglik"], abs=1e-4)
    assert_allclose([table["estimate"] * signs, table["std_error"]], [r["estimates"], r["errors"]], atol=1e-3)
    assert model.variance_components()["std_dev"].item() == pytest.approx(r["deviation"], abs=1e-3)


@pytest.mark.parametrize("terms", ["(1 | g)", "(1 + x | g)"])
def test_the_derivatives_under_quadrature_are_those_of_its_loss(terms):
    training = fit(f"y ~ x + {terms}", D, frequency_weights="k", **PARTS).fit_.training
    data, optimum, _ = training.mixed.maximise(training.rows, training.solution)
    at, totals = optimum.parameters + 0.03, lambda at: Quadrature(data).totals(at, 15)
    pairs = [(totals(at + step), totals(at - step)) for step in 1e-4 * np.eye(len(at))]
    assert_allclose(totals(at).gradient, [(up.loss - down.loss) / 2e-4 for up, down in pairs], atol=1e-4)
    numerical = [(up.gradient - down.gradient) / 2e-4 for up, down in pairs]
    assert_allclose(totals(at).hessian.dense(), numerical, atol=1e-3)


@pytest.mark.parametrize("terms", ["(1 | g)", "(1 + x | g)", "(1 | g) + (1 | k)"])
def test_the_origin_of_a_scale_column_only_sets_the_unit(terms):
    first, second = (fit(f"y ~ x + {terms}", D.assign(z=D.z + shift), **PARTS) for shift in (0, 20))
    unit = np.exp(20 * first.coefficients()["estimate"].iloc[-1])
    assert second.loglik_ == pytest.approx(first.loglik_, abs=1e-5)
    for table, column in (("variance_components", "std_dev"), ("group_effects", "estimate")):
        assert_allclose(getattr(second, table)()[column], unit * getattr(first, table)()[column], atol=1e-3)
    assert_allclose(
        second.predictions(D[:3].assign(z=D.z + 20)).iloc[:, -4:],
        first.predictions(D[:3]).iloc[:, -4:],
        atol=1e-4,
    )


def test_a_new_group_is_averaged_over_inside_the_spread(tmp_path):
    model, row = fit("y ~ x + (1 | g)", D, **PARTS), pd.DataFrame({"x": [0.5], "b": "v", "z": 2.0})
    *by_cut, slope, dispersion = model.coefficients()["estimate"]
    normal = stats.norm(0, model.variance_components()["std_dev"].item())
    averaged = [
        normal.expect(lambda u, margin=margin: special.expit((margin - u) / np.exp(2 * dispersion)))
        for margin in model.thresholds_ - by_cut - 0.5 * slope
    ]
    ordinate.save(model, tmp_path / "model.ord")
    for each in (model, ordinate.load(tmp_path / "model.ord")):
        assert_allclose(each.predict_distribution(row, marginal=True).cdf[0, :-1], averaged, atol=1e-8)
        assert_allclose(1 - each.predictions(row, "exceedance")["estimate"], averaged, atol=1e-8)


def test_two_levels_make_a_nominal_term_a_plain_one():
    data = D.assign(y=D.y > D.y.median())
    plain, nominal = fit("y ~ b + x + (1 + x | g)", data), fit("y ~ x + (1 + x | g)", data, nominal="~ b")
    assert_allclose(nominal.coefficients(), plain.coefficients(), rtol=1e-3, atol=1e-4)
    assert_allclose(nominal.group_effects().iloc[:, 3:], plain.group_effects().iloc[:, 3:], atol=1e-3)


def test_the_profile_of_a_standard_deviation_agrees_with_clmm2():
    model = fit(f"{FORMULA} + trt", ARTHRITIS)
    # R has no allowance for the parameters that are fitted between the 301 groups.
    widening = np.sqrt(301 / (301 - model.fit_.reference.spent))
    table = model.profile_intervals("id", level=1 - 2 * stats.norm.sf(1.959964 / widening))
    assert (table.loc["id[SD of Intercept]"] / [1, widening, widening]).tolist() == pytest.approx(
        [R["plain"]["deviation"], *R["plain"]["deviation_interval"]], abs=1e-3
    )


def test_a_variance_of_zero_has_a_profile_from_zero():
    estimate, low, high = (
        fit("rating ~ temp + contact + (1 | bottle)", wine).profile_intervals("bottle").iloc[0]
    )
    assert (estimate, low) == (0, 0)
    assert 0.2 < high < 2


@pytest.mark.parametrize("terms", ["(1 | g)", "(1 + x | g)", "(1 | g) + (1 | k)"])
def test_a_profile_ends_where_a_refit_with_the_slope_as_an_offset_loses_the_cutoff(terms):
    data = D.assign(z=D.z + 3)
    model = fit(f"y ~ x + {terms}", data, **PARTS)
    degrees, spent = model.coefficients().loc["x", "df"], model.fit_.reference.spent
    cutoff = (
        (degrees + spent) * np.log1p(stats.t.isf(0.025, degrees) ** 2 / degrees) if degrees < 600 else 3.8415
    )
    for end in model.profile_intervals("x").iloc[0, 1:]:
        pinned = fit(f"y ~ offset({end} * x) + {terms}", data, **PARTS)
        assert 2 * (model.loglik_ - pinned.loglik_) == pytest.approx(cutoff, abs=5e-3)


def test_nominal_and_scale_terms_have_profiles_near_wald_s():
    model = fit("y ~ x + (1 | g)", D, **PARTS)
    wald, ends = model.coefficients(), ["ci_low", "ci_high"]
    assert (abs(model.profile_intervals()[ends] - wald[ends]).max(axis=1) < 0.2 * wald["std_error"]).all()


def test_the_odds_test_is_clmm2_s_likelihood_ratio():
    model = fit(f"{FORMULA} + trt", ARTHRITIS)
    row = model.proportional_odds_test().table.loc["trt"]
    statistic = 2 * (R["nominal"]["loglik"] - R["plain"]["loglik"])
    assert [row.statistic, row.df, row.p_value] == pytest.approx(
        [statistic, 3, stats.chi2.sf(statistic, 3)], abs=1e-3
    )
    with pytest.raises(ordinate.InputError, match="likelihood_ratio"):
        model.proportional_odds_test("brant")


@pytest.mark.parametrize("terms", ["(1 + x | g)", "(1 | g) + (1 | k)"])
def test_the_odds_test_keeps_any_random_terms(terms):
    plain, freed = fit(f"y ~ x + b + {terms}", D), fit(f"y ~ x + {terms}", D, nominal="~ b")
    expected = ordinate.likelihood_ratio_test(plain, freed)["statistic"].iloc[1]
    assert plain.proportional_odds_test().table.loc["b", "statistic"] == pytest.approx(expected, abs=1e-4)
