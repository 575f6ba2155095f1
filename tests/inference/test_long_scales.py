"""Means, quantiles and exceedance in the outcome's units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import D, expected, public, survey

import ordinate
from ordinate import InputError, fit, plots
from ordinate.inference import stand_ins
from ordinate.solver import tracking

R = expected("ranks")
AIR = fit("Ozone ~ Temp + Wind", public("datasets", "airquality").dropna(subset="Ozone"))
NEW = pd.DataFrame({"Temp": [85, 60, 105], "Wind": [10, 15, 3]})
RESULTS = ["estimate", "std_error", "ci_low", "ci_high"]
QUANTITIES = ["mean", "median", "expected_rank", {"quantile": [0.1, 0.8]}, {"exceedance": [-1, 0.5, 2, 1e9]}]


def lognormal(rows, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"x": rng.normal(size=rows), "arm": rng.integers(2, size=rows), "g": np.arange(rows) // 4}
    )
    return data.assign(
        y=np.exp(0.5 * data.x + 0.3 * data.arm + 0.5 * rng.normal(size=rows)), w=rng.uniform(1, 3, rows)
    )


def test_means_and_exceedance_agree_with_rms():
    assert_allclose(AIR.predictions(NEW, "mean")[["estimate", "ci_low", "ci_high"]].T, R["means"], atol=1e-4)
    above = AIR.predictions(NEW[:1], {"exceedance": 60})
    assert_allclose(above[["estimate", "ci_low", "ci_high"]].iloc[0], R["at_least_61"], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"family": "sequential"},
        {"family": "adjacent"},
        {"nominal": "~ b", "scale": "~ z"},
        {"random": "+ (1 + x | g)"},
    ],
)
def test_each_model_s_mean_is_its_probabilities_weighted(options):
    options = dict(options)
    model = fit("y ~ x + b" + options.pop("random", ""), D.assign(y=D.y * 10 + 3), **options)
    for ask in (lambda q: model.predictions(D[:5], q), lambda q: model.average_predictions({"x": 1}, q)):
        ranks = ask("expected_rank")
        assert_allclose(ask("mean")[RESULTS[:2]], ranks[RESULTS[:2]] * 10 + [model.levels_[0], 0])
    distribution = model.predict_distribution(D[:50], **{"marginal": True} if model.fit_.random else {})
    assert_allclose(model.predictions(D[:50], "mean")["estimate"], distribution.expected_value())
    assert_allclose(model.predictions(D[:50], {"quantile": 0.3})["estimate"], distribution.quantile(0.3))


@pytest.mark.parametrize(
    "options", [{}, {"link": "cloglog"}, {"cluster": "g"}, {"sampling_weights": "w", "link": "probit"}]
)
def test_a_stand_in_gives_what_all_the_cuts_do(options, monkeypatch):
    data = lognormal(400)
    model = fit("y ~ x * arm", data, **options)

    def results():
        tables = [model.win_probability("arm").iloc[:, :4]]
        for each in QUANTITIES:
            asked = model.predictions(data[:9], each), model.average_predictions({"arm": 1}, each)
            tables += [table[RESULTS] for table in (*asked, model.marginal_effects(quantity=each))]
        return np.vstack(tables)

    quick = results()
    monkeypatch.setattr(stand_ins, "_MOST_PLAIN_CUTS", 1000)
    assert_allclose(quick, results(), rtol=1e-4, atol=1e-6)


def test_fifty_thousand_levels_give_a_lognormal_s_known_values():
    model = fit("y ~ x + arm", lognormal(50_000), link="probit")
    truth, row = stats.lognorm(0.5, scale=np.exp(0.8)), {"x": 1, "arm": 1}
    for quantity, value in (
        ("mean", truth.mean()),
        ({"quantile": 0.9}, truth.ppf(0.9)),
        ({"exceedance": 3}, truth.sf(3)),
    ):
        for table in (model.predictions(row, quantity), model.average_predictions(row, quantity)):
            assert abs(table["estimate"].item() - value) < 3 * table["std_error"].item() < 0.05 * value
    effect = model.contrasts("arm", scale="median").iloc[0]
    assert abs(effect["estimate"] - (np.exp(0.3) - 1)) < 3 * effect["std_error"] < 0.03
    with pytest.raises(InputError, match="'mean'"):
        model.predictions(row)


def test_a_quantile_past_the_data_has_an_open_interval():
    row = AIR.predictions(NEW[2:], {"quantile": 0.99}).iloc[0]
    assert (row["estimate"], row["ci_high"]) == (168, np.inf)


def test_a_quantile_s_effect_compares_the_quartiles():
    row = AIR.marginal_effects("Temp", "median").iloc[0]
    medians = AIR.average_predictions({"Temp": [71, 85]}, "median")["estimate"]
    assert (row["contrast"], row["estimate"]) == ("85.0 - 71.0", medians[1] - medians[0])


def test_pooled_copies_have_the_model_s_mean():
    tables = (each.average_predictions({"Temp": 80}, "mean") for each in (ordinate.pool([AIR, AIR]), AIR))
    assert_allclose(*(table[RESULTS[:2]] for table in tables))


@pytest.mark.parametrize("quantity", ["mean", {"quantile": [0.1, 0.99]}, {"exceedance": [30, 60]}])
def test_the_figure_draws_the_table(quantity):
    line = plots.probabilities(AIR, "Temp", quantity=quantity).lines[0]
    assert (
        line.get_ydata()[5] == AIR.average_predictions({"Temp": line.get_xdata()[5]}, quantity)["estimate"][0]
    )


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ("mean", "not numbers"),
        ({"exceedance": "nobody"}, "not among"),
        ("mode", "must be"),
        ({"exceedance": []}, "one or more"),
    ],
)
def test_what_has_no_meaning_is_refused(quantity, message):
    with pytest.raises(InputError, match=message):
        fit("party ~ age", survey).predictions({"age": 40}, quantity)
    with pytest.raises(InputError, match="between 0 and 1"):
        AIR.predictions(NEW, {"quantile": 90})


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "g"},
        {"cluster": "few"},
        {"sampling_weights": "w"},
        {"cluster": "g", "strata": "few", "sampling_weights": "w"},
    ],
)
def test_robust_errors_from_a_few_thresholds_are_those_from_all(options, monkeypatch):
    data = lognormal(500)
    data = data.assign(few=data.g % 12, y=data.y * np.exp(np.sin(data.g)), twice=2 * data.x)
    models = []
    for most in (2000, 100):
        monkeypatch.setattr(tracking, "_MOST_TRACKED_CUTS", most)
        with pytest.warns(ordinate.OrdinateWarning, match="Redundant"):
            models.append(fit("y ~ x + arm + twice", data, **options))
    assert_allclose(*(each.coefficients() for each in models), rtol=1e-6, atol=1e-12)
    assert_allclose(*(each.predictions(data[:9], "mean")["std_error"] for each in models), rtol=0.01)
    errors = np.divide(*(each.threshold_table()["std_error"] for each in models))
    # Between the tracked ones, few clusters make the exact errors noisy, so it is their level that must agree.
    assert np.mean(errors) == pytest.approx(1, abs=0.02)


def test_clusters_take_a_long_scale_and_see_through_copied_rows():
    data = lognormal(25_000)
    once, twice = fit("y ~ x", data), fit("y ~ x", pd.concat([data] * 2).reset_index(), cluster="index")
    for ask in (lambda model: model.coefficients(), lambda model: model.predictions({"x": 1}, "median")):
        assert ask(twice)["std_error"].item() == pytest.approx(ask(once)["std_error"].item(), rel=0.1)


@pytest.mark.parametrize("options", [{}, {"scale": "~ arm"}])
def test_the_jackknife_on_thinly_filled_levels_is_that_of_refits(options):
    data = lognormal(1500)
    data = data.assign(g=data.g % 6, y=np.log(data.y).round(2))
    model = fit("y ~ x + arm", data, cluster="g", **options)
    moves = np.array([fit("y ~ x + arm", data[data.g != g], **options).coef_ - model.coef_ for g in range(6)])
    assert_allclose(model.coefficients()["std_error"][:2], np.sqrt((moves**2).sum(0) * 5 / 6), rtol=0.05)


def test_medians_a_step_apart_are_no_evidence_on_a_short_scale():
    p_values = []
    for seed in range(40):
        counts = {"y": np.random.default_rng(seed).poisson(3.7, 400), "arm": np.arange(400) % 2}
        p_values.append(fit("y ~ arm", counts).contrasts("arm", scale="median")["p_value"].item())
    assert (np.array(p_values) > 0.05).all()


def test_a_mixed_model_s_quantiles_are_averaged_over_groups():
    data = lognormal(160)
    model = fit("y ~ x + (1 | g)", data.assign(y=data.y * np.exp(np.sin(data.g))))
    expected = model.predict_distribution(data[:9], marginal=True).quantile(0.8)
    assert_allclose(model.predictions(data[:9], {"quantile": 0.8})["estimate"], expected)


def test_a_continuous_outcome_pools_with_many_degrees_of_freedom_even_if_imputed():
    data, rng, models = lognormal(300), np.random.default_rng(1), []
    for _ in range(5):
        drawn = lognormal(300, rng.integers(1000)).assign(y=lambda rows: rows.y.round(1))
        models.append(fit("y ~ x + arm", pd.concat([data[:280], drawn[280:]])))
    pooled, row = ordinate.pool(models), {"x": 0, "arm": 1}
    assert (pooled.coefficients()["df"] > 30).all()
    assert_allclose(pooled.term_tests()["statistic"], pooled.coefficients()["z"] ** 2)
    for ask in (
        lambda each: each.predictions(row, "mean"),
        lambda each: each.marginal_effects("arm", "median"),
    ):
        assert ask(pooled)["estimate"].item() == pytest.approx(
            np.mean([ask(each)["estimate"] for each in models])
        )
    assert pooled.marginal_effects("x", "median")["p_value"].item() < 1e-4


def test_counts_give_the_quartiles_of_repeated_rows():
    data = lognormal(200).assign(n=np.arange(200) % 4)
    models = fit("y ~ x", data, frequency_weights="n"), fit("y ~ x", data.loc[data.index.repeat(data.n)])
    assert len({each.marginal_effects(quantity="median")["contrast"].item() for each in models}) == 1
