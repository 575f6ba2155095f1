"""Outcomes written interval(low, high)."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from tables import D, all_estimates

import ordinate
from ordinate import InputError, OrdinalDistribution, fit, plots
from ordinate.cli import main

RNG = np.random.default_rng(0)
K = D.y.nunique()
RANK = D.y - D.y.min()
VAGUE = D.assign(
    low=(RANK - RNG.binomial(1, 0.2, 600)).clip(0), high=(RANK + RNG.binomial(2, 0.15, 600)).clip(upper=K - 1)
)
AMOUNT = D.assign(y=np.exp(D.x + RNG.logistic(size=600) / 2).round(3))
# Each row is looked at on a schedule of its own, so no value is known exactly.
_width, _start = RNG.integers(2, 6, 600), RNG.integers(0, 5, 600)
_low = (np.round(3 * D.x + 3 * RNG.logistic(size=600)).clip(-9, 9) - _start) // _width * _width + _start
VISITS = D.assign(low=_low, high=_low + _width - 1)[:150]
WEEKS = range(-15, 16)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize("scale", [None, "~ z"])
def test_the_fit_is_the_maximum_of_the_summed_probabilities(family, scale):
    model = fit("interval(low, high) ~ x", VAGUE, family=family, scale=scale)
    inside = (VAGUE[["low"]].to_numpy() <= np.arange(K)) & (np.arange(K) <= VAGUE[["high"]].to_numpy())

    def loss(at):
        logits = (VAGUE[["x"]].to_numpy() * at[K - 1] - at[: K - 1]) / np.exp(
            VAGUE[["z"]].to_numpy() * at[K:].sum()
        )
        return -np.log((OrdinalDistribution.from_logits(logits, family=family).pmf * inside).sum(1)).sum()

    table = all_estimates(model)
    best, steps = table["estimate"].to_numpy(), 1e-3 * np.eye(len(table))
    hessian = [
        [loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b) for a in steps]
        for b in steps
    ]
    assert -model.loglik_ == pytest.approx(loss(best))
    assert_allclose([loss(best + step) - loss(best - step) for step in steps], 0, atol=1e-6)
    assert_allclose(table["std_error"] ** 2, np.linalg.inv(np.divide(hessian, 4e-6)).diagonal(), rtol=1e-3)


@pytest.mark.parametrize("below", [0, -np.inf, np.nan])
@pytest.mark.parametrize("options", [{}, {"cluster": "g"}])
def test_one_limit_of_detection_makes_one_lowest_level(below, options):
    data = AMOUNT.assign(low=AMOUNT.y.where(AMOUNT.y > 0.5, below), high=AMOUNT.y.clip(lower=0.5))
    model = fit("interval(low, high) ~ x + b", data, **options)
    assert_allclose(model.coefficients(), fit("high ~ x + b", data, **options).coefficients())
    if below == 0:
        assert model.levels_[0] == 0.25
    else:
        assert model.predictions({"x": -5, "b": "u"}, "median")[["estimate", "ci_low"]].iloc[0].tolist() == [
            0.5,
            -np.inf,
        ]
        for quantity, message in (("mean", "no mean"), ({"exceedance": 0.1}, "say nothing")):
            with pytest.raises(InputError, match=message):
                model.predictions(data, quantity)


def test_several_limits_on_a_long_scale_find_the_true_slope():
    rng = np.random.default_rng(1)
    x, limit = rng.normal(size=20_000), rng.choice([-1, 0, 1], 20_000)
    y = x + rng.logistic(size=20_000)
    data = {
        "x": x,
        "low": np.where(y > limit, y, -np.inf),
        "high": np.maximum(y, limit),
        "g": np.arange(20_000) // 2,
    }
    row = fit("interval(low, high) ~ x", data, cluster="g").coefficients().iloc[0]
    assert abs(row["estimate"] - 1) < 3 * row["std_error"] < 0.06


@pytest.mark.filterwarnings("ignore:No row has the level")
def test_levels_that_no_row_has_alone_may_get_no_probability():
    model, values = (
        fit("interval(low, high) ~ x", VISITS, WEEKS),
        np.arange(VISITS.low.min(), VISITS.high.max() + 2),
    )
    low, high = (np.searchsorted(values, end) for end in (VISITS.low, VISITS.high + 1))

    def loss(at):
        cuts = np.r_[-np.inf, at[1] + np.append(0, at[2:].cumsum()), np.inf]
        score = at[0] * VISITS.x.to_numpy()
        return -np.log(special.expit(cuts[high] - score) - special.expit(cuts[low] - score) + 1e-300).sum()

    gaps = len(values) - 3
    bounds = [(None, None)] * 2 + [(0, 30)] * gaps
    best = optimize.minimize(
        loss, [0, -5] + [0.4] * gaps, method="SLSQP", bounds=bounds, options={"ftol": 1e-10, "maxiter": 500}
    )
    assert (model.loglik_, model.coef_[0]) == pytest.approx((-best.fun, best.x[0]), abs=2e-3)
    assert np.diff(model.threshold_table()["estimate"]).min() < 1e-5
    wald, profile = model.coefficients().iloc[0], model.profile_intervals().iloc[0]
    assert_allclose(profile, wald[profile.index], atol=0.2 * wald["std_error"])
    robust = fit("interval(low, high) ~ x", VISITS, WEEKS, cluster="g").coefficients().iloc[0]
    assert robust["std_error"] == pytest.approx(wald["std_error"], rel=0.4)
    for terms, options in (("x + (1 | g)", {}), ("x", {"family": "sequential"}), ("x", {"nominal": "~ b"})):
        with pytest.raises(InputError, match="only within wider ranges"):
            fit(f"interval(low, high) ~ {terms}", VISITS, WEEKS, **options)


@pytest.mark.parametrize("terms", ["x + b", "x + (1 | g)", "x + (1 + x | g)"])
def test_a_row_that_could_be_anything_changes_nothing(terms):
    data = pd.concat([D.assign(low=D.y, high=D.y), D[:50].assign(low=D.y.min(), high=np.nan)])
    models = fit(f"interval(low, high) ~ {terms}", data), fit(f"y ~ {terms}", D)
    assert_allclose(*(all_estimates(each)[["estimate", "std_error"]] for each in models), atol=1e-4)
    assert_allclose(
        *(each.proportional_odds_test("likelihood_ratio").table["statistic"] for each in models), atol=1e-3
    )


def test_what_needs_one_level_for_each_row_is_refused_and_the_rest_works():
    model = fit("interval(low, high) ~ x + b", VAGUE)
    for ask in (
        model.drivers,
        model.validate,
        lambda: model.proportional_odds_test("brant"),
        lambda: plots.shift(model, "b"),
    ):
        with pytest.raises(InputError, match="has ranges"):
            ask()
    null = fit("interval(low, high) ~ 1", VAGUE)
    assert model.pseudo_r2()["mcfadden"] == pytest.approx(1 - model.loglik_ / null.loglik_)
    assert ordinate.likelihood_ratio_test(null, model)["df"].iloc[1] == 2
    assert abs(model.residuals().mean()) < 1e-6


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("interval(high, low) ~ x", {}, "backwards"),
        ("interval(low, high) ~ low", {}, "own predictors"),
        ("interval(low, nobody) ~ x", {}, "nobody"),
        ("interval(low - 1, high) ~ x", {}, "left side"),
        ("interval(a, a) ~ x", {}, "no known order"),
        ("interval(low, high) ~ x", {"bias_reduction": True}, "interval outcome"),
    ],
)
def test_bad_intervals_are_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        fit(formula, VAGUE, **options)


def test_words_the_dot_a_file_and_the_command_give_the_same_model(tmp_path):
    words, data = np.array(list("zyxwv")[:K]), VAGUE[["low", "high", "x"]]
    table, saved = tmp_path / "data.csv", str(tmp_path / "model.ord")
    data.assign(low=words[data.low], high=np.where(data.high < K - 1, words[data.high], "")).to_csv(
        table, index=False
    )
    assert not main(
        [
            "fit",
            str(table),
            "--formula",
            "interval(low, high) ~ .",
            "--levels",
            ",".join(words),
            "--save",
            saved,
        ]
    )
    assert_allclose(ordinate.load(saved).coefficients(), fit("interval(low, high) ~ x", data).coefficients())
    assert not main(["predict", saved, str(table), "--output", str(tmp_path / "out.csv")])
    assert not main(["evaluate", saved, str(table), "--target", "low"])


@pytest.mark.parametrize("top", [np.inf, 40])
def test_bands_that_only_meet_are_the_levels(top):
    edges = np.array([0, 0.5, 1.5, 4, top])
    band = np.digitize(AMOUNT.y, edges[1:-1])
    model = fit("interval(low, high) ~ x", AMOUNT.assign(low=edges[band], high=edges[band + 1]))
    plain, row = fit("y ~ x", AMOUNT.assign(y=band)), {"x": 0}
    assert_allclose(model.coefficients(), plain.coefficients())
    assert_allclose(
        model.predictions(row, {"exceedance": edges[1:-1]})["estimate"],
        plain.predictions(row, "exceedance")["estimate"],
    )
    assert model.predictions(row, "median")[["ci_low", "ci_high"]].iloc[0].tolist() == pytest.approx(
        [0.5, 1.5]
    )
    with pytest.raises(InputError, match="No row divides"):
        model.predictions(row, {"exceedance": 1})


def test_exact_values_on_a_boundary_do_not_draw_in_both_bands():
    amount = AMOUNT.y.round(1)
    low, is_exact = np.ceil(amount / 1.5) * 1.5 - 1.5, np.arange(600) % 3 == 0
    data = {"low": np.where(is_exact, amount, low), "high": np.where(is_exact, amount, low + 1.5)}
    above = fit("interval(low, high) ~ 1", data).average_predictions(quantity={"exceedance": 1.5})
    assert above["estimate"].item() == pytest.approx((amount > 1.5).mean(), abs=1e-4)


def test_whole_numbers_that_may_be_bands_are_asked_about():
    with pytest.warns(ordinate.OrdinateWarning, match="add 0.5 to each low"):
        fit("interval(low, high) ~ x", VISITS)


def test_a_median_that_is_not_reached_has_no_contrast():
    data = AMOUNT.assign(low=AMOUNT.y.clip(upper=1.2345), high=AMOUNT.y.where(AMOUNT.y < 1.2345))
    model = fit("interval(low, high) ~ x", data)
    assert model.contrasts({"x": [-1, 1]}, scale="median")[["estimate", "p_value"]].isna().all(axis=None)
    assert model.average_predictions(quantity={"exceedance": 1.2345})["estimate"].item() == pytest.approx(
        data.high.isna().mean(), abs=0.01
    )
