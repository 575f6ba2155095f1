import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import T, all_estimates, expected, survey, wine

import ordinate
from ordinate import InputError, OrdinateWarning, SeparationWarning, fit
from ordinate.core.links import LINKS

R = expected("inference")
BASE = "party ~ age + ideology + vote"
survey = survey.assign(w=1 + survey.tv_news / 2)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("nominal", {"nominal": "~ vote"}),
        ("scale", {"scale": "~ age + vote"}),
        ("both", {"nominal": "~ vote", "scale": "~ income", "link": "probit"}),
        ("cluster", {"cluster": "income", "errors": "sandwich"}),
        ("sampling", {"sampling_weights": "w"}),
        ("sampling_cluster", {"sampling_weights": "w", "cluster": "income"}),
    ],
)
def test_richer_models_and_errors_match_r(case, options):
    model = fit(BASE, survey, **options)
    table = all_estimates(model)
    # clm adds nominal effects to the thresholds; here they are slopes like any other.
    assert_allclose(
        table["estimate"] * np.where(table.index.str.contains("@"), -1, 1), R[case]["estimates"], atol=1e-6
    )
    assert_allclose(table["std_error"], R[case]["errors"], rtol=1e-5)
    assert "sampling" in case or model.loglik_ == pytest.approx(R[case]["loglik"])


@pytest.mark.parametrize("structure", ["equidistant", "symmetric"])
@pytest.mark.parametrize(
    ("name", "formula", "data"), [("wine", "rating ~ temp + contact", wine), ("survey", BASE, survey)]
)
def test_structured_thresholds_match_r(structure, name, formula, data):
    model, reference = fit(formula, data, thresholds=structure), R[f"{structure} {name}"]
    assert_allclose(all_estimates(model)["estimate"], reference["estimates"], atol=1e-6)
    assert_allclose(model.coefficients()["std_error"], reference["errors"], rtol=1e-5)
    assert model.aic_ == pytest.approx(2 * reference["df"] - 2 * reference["loglik"])


@pytest.mark.parametrize("family", ["sequential", "adjacent"])
def test_nominal_terms_in_other_families_match_vgam(family):
    assert fit(BASE, survey, family=family, nominal="~ vote").loglik_ == pytest.approx(
        R[f"nominal {family}"]["loglik"]
    )


def test_the_unit_of_sampling_weights_does_not_matter():
    small, large = (fit(BASE, survey.assign(w=survey.w * unit), sampling_weights="w") for unit in (1, 5000))
    assert_allclose(small.coefficients(), large.coefficients(), rtol=1e-6)
    assert "sandwich" in str(large.summary())
    assert np.isnan(large.aic_)


def test_counts_within_clusters_are_repeated_rows():
    counted = fit(BASE, survey.assign(n=survey.tv_news), frequency_weights="n", cluster="income")
    repeated = fit(BASE, survey.loc[survey.index.repeat(survey.tv_news)], cluster="income")
    assert_allclose(counted.coefficients(), repeated.coefficients(), rtol=1e-6)
    assert_allclose(
        counted.marginal_effects().iloc[:, 3:5], repeated.marginal_effects().iloc[:, 3:5], rtol=1e-5
    )


def test_crossing_curves_never_give_a_negative_probability():
    model = fit("party ~ ideology", survey, nominal="~ age")
    far = pd.DataFrame({"ideology": 4, "age": [-900, 900]})
    assert (model.predict_distribution(far).pmf >= 0).all()
    assert model.predictions(far)[["estimate", "ci_low", "ci_high"]].stack().between(0, 1).all()


def test_a_group_without_a_middle_level_cannot_have_its_own_slopes():
    data = wine[(wine.rating != 3) | (wine.contact == "no")]
    with pytest.raises(InputError, match="middle level"):
        fit("rating ~ temp", data, nominal="~ contact")
    row = fit("rating ~ temp + contact", data).proportional_odds_test("likelihood_ratio").table.loc["contact"]
    assert np.isnan(row["statistic"])
    assert "middle level" in row["note"]


def test_term_tests():
    model = fit("party ~ age + education + vote", survey)
    assert_allclose(model.term_tests()["statistic"], R["term_tests"], rtol=1e-7)
    assert model.term_tests()["df"].tolist() == model.term_tests("wald")["df"].tolist() == [1, 6, 1]
    assert model.term_tests("wald").loc["age", "p_value"] == pytest.approx(
        model.coefficients().loc["age", "p_value"]
    )
    assert fit("party ~ ideology * vote", survey).term_tests().loc["ideology", "statistic"] == pytest.approx(
        R["type_two"]
    )
    assert (fit(BASE, survey, cluster="income").term_tests()["method"] == "wald").all()
    assert fit(BASE, survey, nominal="~ vote", scale="~ age").term_tests()["df"].tolist() == [1, 1, 6, 1]


def test_likelihood_ratio_test():
    small, large = fit(BASE, survey), fit(BASE, survey, nominal="~ vote")
    row = ordinate.likelihood_ratio_test(large, small).iloc[1]
    assert row[["statistic", "df", "p_value"]].tolist() == pytest.approx(
        [R["nominal_test"][2], 5, stats.chi2.sf(R["nominal_test"][2], 5)]
    )
    assert (
        len(ordinate.likelihood_ratio_test(small, fit("party ~ bs(age, df=4) + C(ideology) + vote", survey)))
        == 2
    )


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("party ~ age", survey.iloc[1:], {}, "different rows"),
        ("party ~ age", survey.assign(w=survey.w * 2), {"frequency_weights": "w"}, "different rows"),
        ("party ~ income", survey, {}, "not nested"),
        ("party ~ age", survey, {"link": "probit"}, "not nested"),
        ("party ~ age", survey, {"scale": "~ age"}, "not nested"),
        ("party ~ age", survey, {"cluster": "income"}, "true likelihood"),
        ("party ~ age", survey, {"alpha": 0.1}, "penalised"),
    ],
)
def test_invalid_comparisons_are_refused(formula, data, options, message):
    with pytest.raises(InputError, match=message):
        ordinate.likelihood_ratio_test(fit(BASE, survey), fit(formula, data, **options))


def test_wald_tests():
    model = fit("rating ~ temp + contact", wine)
    table = model.wald_test(["`temp[T.warm]` = `contact[T.yes]` + 1", {"temp[T.warm]": 1}, "contact[T.yes]"])
    contrast, covariance = np.array([1, -1]), model.covariance().to_numpy()[4:, 4:]
    assert table["statistic"].iloc[0] == pytest.approx(
        (contrast @ model.coef_ - 1) ** 2 / (contrast @ covariance @ contrast)
    )
    assert table["statistic"].iloc[1] == pytest.approx((2.503102 / 0.528680) ** 2, rel=1e-5)
    joint = model.wald_test(["temp[T.warm]", "contact[T.yes]"]).loc["joint"]
    assert joint["statistic"] == pytest.approx(model.coef_ @ np.linalg.solve(covariance, model.coef_))
    with pytest.raises(InputError, match="parameters are"):
        model.wald_test("heat = 0")


def test_proportional_odds_tests_match_r():
    model = fit(BASE, survey)
    assert_allclose(model.proportional_odds_test().table["statistic"], R["brant"], rtol=1e-6)
    assert_allclose(
        model.proportional_odds_test("likelihood_ratio").table["statistic"][:3], R["nominal_test"], rtol=1e-6
    )
    clustered = fit(
        BASE, survey.assign(group=survey.age), cluster="group", errors="sandwich"
    ).proportional_odds_test()
    assert_allclose(clustered.table["statistic"], R["brant_cluster"], rtol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_brant_finds_the_term_that_breaks_proportional_odds(link):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"steady": rng.normal(size=4000), "erratic": rng.integers(2, size=4000)})
    noise = LINKS[link].quantile(rng.random(4000))
    data["y"] = (
        (data.steady + noise).to_numpy()[:, None] > np.outer(data.erratic, [-0.4, 0, 0]) + np.arange(-1, 2)
    ).sum(1)
    check = fit("y ~ steady + erratic", data, link=link).proportional_odds_test()
    assert (check.table["p_value"] < 0.01).tolist() == [False, True, True]
    assert "'erratic' differs" in check.advice
    assert "nominal=" in str(check)


def test_a_separated_cut_still_gives_a_statistic_or_a_reason():
    model = fit("rating ~ temp + contact", wine)
    brant = model.proportional_odds_test().table
    assert brant["df"].tolist() == [1, 3, 4]
    assert "separation at 1|2, 4|5" in brant.loc["temp", "note"]
    assert_allclose(
        model.proportional_odds_test("likelihood_ratio").table["statistic"][:2],
        R["wine_nominal_test"],
        atol=1e-4,
    )


def test_profile_intervals_match_r():
    assert_allclose(
        fit("rating ~ temp + contact", wine).profile_intervals("temp").iloc[0, 1:],
        [1.5098, 3.5952],
        atol=1e-4,
    )
    assert_allclose(fit(BASE, survey).profile_intervals().iloc[:, 1:], R["profile"], atol=1e-5)
    assert_allclose(
        fit(BASE, survey, scale="~ age").profile_intervals().iloc[:, 1:], R["profile_scale"], atol=1e-4
    )
    with pytest.raises(InputError, match="true likelihood"):
        fit(BASE, survey, sampling_weights="w").profile_intervals()


def test_an_interval_for_a_small_probability_stays_in_range():
    row = fit("y ~ x", T).predictions({"x": 1}).iloc[2]
    assert row[["estimate", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [0.016018, 0.000526, 0.3349], rel=1e-3
    )


@pytest.mark.parametrize("quantity", ["probability", "exceedance", "expected_rank"])
def test_predictions_match_emmeans(quantity):
    model = fit("party ~ age + I(age**2) + ideology * vote + log(income)", survey, scale="~ ideology")
    at, reference = {"age": 40, "ideology": 5, "vote": "Dole", "income": 20}, R["emmeans"][quantity]
    for table in (model.predictions(at, quantity), model.average_predictions(at, quantity)):
        assert_allclose(table["estimate"] + (quantity == "expected_rank"), reference["estimates"], atol=1e-7)
        assert_allclose(table["std_error"], reference["errors"], rtol=1e-5)


def test_marginal_effects_match_r():
    table = fit("party ~ bs(age, df=4) + ideology * vote + log(income) + tv_news", survey).marginal_effects()
    table = table.set_index("variable").loc[["age", "ideology", "vote", "income", "tv_news"]]
    assert_allclose(table["estimate"], R["effects"]["estimates"], atol=1e-7)
    assert_allclose(table["std_error"], R["effects"]["errors"], rtol=1e-4)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
def test_effect_errors_match_numerical_derivatives(family):
    model = fit("party ~ ideology + tv_news", survey, family=family, nominal="~ vote", scale="~ ideology")
    table, parameters, rows = (
        model.marginal_effects(quantity="expected_rank"),
        model.fit_.parameters,
        survey,
    )

    def effects():
        def mean(**changes):
            return model.predict_distribution(rows.assign(**changes)).expected_rank().mean()

        slopes = [
            (mean(**{v: rows[v] + 1e-3}) - mean(**{v: rows[v] - 1e-3})) / 2e-3
            for v in ("ideology", "tv_news")
        ]
        return np.array([*slopes, mean(vote="Dole") - mean(vote="Clinton")])

    base, jacobian = effects(), []
    for place in range(len(parameters)):
        parameters[place] += 1e-6
        jacobian.append((effects() - base) / 1e-6)
        parameters[place] -= 1e-6
    assert_allclose(table["estimate"], base, rtol=1e-5)
    assert_allclose(
        table["std_error"] ** 2,
        np.diag(np.transpose(jacobian) @ model.covariance().to_numpy() @ jacobian),
        rtol=1e-3,
    )


def test_each_variable_gets_the_contrast_that_suits_it():
    data = survey.assign(city=survey.population > 100)
    table = fit("party ~ city + C(ideology) + I(age > 50) + income", data).marginal_effects(
        quantity="expected_rank"
    )
    assert table["contrast"].tolist() == ["1 - 0", *(f"{k} - 1" for k in range(2, 8)), "+1", "slope"]


def test_effects_with_an_empty_level_or_a_separated_term():
    data = survey.assign(rare=(survey.party == "strong Republican") & (survey.age > 80))
    with pytest.warns(OrdinateWarning), pytest.warns(SeparationWarning):
        model = fit("party ~ ideology + rare", data, ["none", *survey.party.cat.categories])
    table = model.marginal_effects(quantity="expected_rank")
    assert table["std_error"].notna().tolist()[0]
    assert model.predictions({"ideology": 4, "rare": False}).iloc[0][["estimate", "ci_high"]].tolist() == [
        0,
        0,
    ]


def test_residuals_and_pseudo_r2():
    model = fit(BASE, survey)
    cdf, ranks = np.c_[np.zeros(944), model.predict_distribution(survey).cdf], survey.party.cat.codes
    low, high = cdf[range(944), ranks], cdf[range(944), ranks + 1]
    assert_allclose(model.residuals(), low + high - 1, atol=1e-12)
    drawn = stats.logistic.cdf(model.residuals("surrogate", random_state=0))
    assert ((low <= drawn) & (drawn <= high)).all()
    assert model.pseudo_r2()["nagelkerke"] == pytest.approx(R["nagelkerke"])


def test_too_few_clusters_give_no_joint_statistic():
    with pytest.warns(OrdinateWarning, match="only 3 clusters"):
        model = fit("party ~ education + age", survey.assign(site=survey.index % 3), cluster="site")
    assert model.term_tests()["statistic"].isna().tolist() == [True, False]


def test_what_redundant_columns_leave_open_has_no_estimate():
    data = wine[(wine.temp == "cold") | (wine.contact == "no")]
    with pytest.warns(OrdinateWarning, match="Redundant"):
        model = fit("rating ~ temp * contact", data)
    table = model.predictions({"temp": ["warm", "warm"], "contact": ["no", "yes"]}, "expected_rank")
    assert table["estimate"].isna().tolist() == [False, True]
    assert model.marginal_effects()["estimate"].isna().all()


def test_a_separated_term_disturbs_nothing_else():
    data = survey.assign(rare=(survey.party == "strong Republican") & (survey.age > 80))
    with pytest.warns(OrdinateWarning):
        model = fit("party ~ rare + vote", data, nominal="~ age")
    assert model.marginal_effects(["rare", "vote"], "expected_rank")["p_value"].isna().tolist() == [
        True,
        False,
    ]


def test_a_scale_column_far_from_zero_is_measured_from_nearby():
    data = survey.assign(wave=survey.age // 30, year=survey.age // 30 + 2020)
    far, near = fit(BASE, data, scale="~ year"), fit(BASE, data, scale="~ I(wave - 1.1)")
    assert far.coefficients().index[-1] == "scale: year -2021.1"
    assert_allclose(far.coefficients(), near.coefficients(), rtol=1e-5)


def test_slopes_at_zero_and_on_a_hinge():
    def slope(term):
        return fit(f"party ~ {term}", survey).marginal_effects(quantity="expected_rank")["estimate"].item()

    model = fit("party ~ log1p(population)", survey)
    density = stats.logistic.pdf(
        model.thresholds_ - model.coef_ * np.log1p(survey.population.to_numpy())[:, None]
    ).sum(1)
    assert slope("log1p(population)") == pytest.approx(
        (density * model.coef_ / (1 + survey.population)).mean(), rel=1e-3
    )
    assert slope("I((age - 50.5) * (age > 50.5))") == pytest.approx(slope("np.maximum(age - 50.5, 0)"))
    with pytest.raises(InputError, match="infinite at 0"):
        slope("sqrt(population)")
