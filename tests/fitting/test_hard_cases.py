"""Awkward but ordinary data, through both front doors."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference_maths as reference
from numpy.testing import assert_allclose
from scipy import optimize, special
from tables import T_ERROR, T_LOGLIK, T_SLOPE, D, T, all_estimates, simulate

import ordinate
from ordinate import InputError, OrdinalRegression, OrdinateWarning, SeparationWarning

ORDER = ["low", "medium", "high"]
WORDS = [ORDER[rank] for rank in T.y]


def by_formula(data, weights=None, **options):
    if weights is not None:
        data, options = data.assign(w=weights), options | {"frequency_weights": "w"}
    return ordinate.fit("y ~ .", data, **options)


def by_estimator(data, weights=None, **options):
    return OrdinalRegression(**options).fit(features(data), data["y"], weights)


def features(data):
    return data[[name for name in data.columns if name != "y"]]


@pytest.fixture(params=[by_formula, by_estimator])
def fit(request):
    return request.param


def assert_is_the_fit_of_t(model):
    assert model.loglik_ == pytest.approx(T_LOGLIK, abs=1e-6)
    assert_allclose(model.coefficients().loc["x", ["estimate", "std_error"]], [T_SLOPE, T_ERROR], atol=1e-6)
    assert_allclose(
        model.threshold_table().iloc[:, :2], [[2.283604, 1.435139], [4.651352, 1.960944]], atol=1e-6
    )


@pytest.mark.parametrize(
    ("data", "levels", "labels"),
    [
        (T.assign(y=WORDS), ORDER, ORDER),
        (T.assign(y=pd.Categorical(WORDS, ORDER, ordered=True)), None, ORDER),
        (pl.DataFrame({"x": T.x.to_numpy(), "y": pl.Series(WORDS, dtype=pl.Enum(ORDER))}), None, ORDER),
        *(
            (T.assign(y=np.take(v, T.y)), None, v)
            for v in ([1, 2, 3], [1, 2, 9], [-3, -2, -1], [0.5, 1, 1.5])
        ),
    ],
)
def test_labels_do_not_matter(fit, data, levels, labels):
    model = fit(data, levels=levels)
    assert_is_the_fit_of_t(model)
    assert model.predict(features(data))[[0, 6, 11]].tolist() == labels == model.levels_.tolist()


def test_reversed_levels_reverse_the_slope(fit):
    assert fit(T, levels=[2, 1, 0]).coef_ == pytest.approx([-T_SLOPE], abs=1e-6)


@pytest.mark.parametrize(("family", "link"), [reference.MODELS[0], reference.MODELS[6], reference.MODELS[-1]])
@pytest.mark.parametrize("empty", range(4))
def test_an_empty_level_gets_probability_zero(fit, empty, family, link):
    with pytest.warns(OrdinateWarning, match=f"level {empty}"):
        model = fit(T.assign(y=np.delete(range(4), empty)[T.y]), levels=range(4), family=family, link=link)
    plain = fit(T, family=family, link=link)
    assert_allclose(model.coef_, plain.coef_)
    assert len(model.thresholds_) == 3
    pmf = np.insert(plain.predict_distribution(T[["x"]]).pmf, empty, 0, axis=1)
    assert_allclose(model.predict_distribution(T[["x"]]).pmf, pmf)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (T.assign(y=WORDS), {}, r"levels=\['low', 'medium', 'high'\]"),
        (T, {"levels": [0, 1]}, "labels 2"),
        (T.assign(y=1), {}, "at least 2"),
        (T.assign(y=1), {"levels": [1, 2]}, "at least 2"),
        (T, {"weights": [-1] + [1] * 11}, "negative"),
        (T, {"weights": [np.inf] + [1] * 11}, "finite"),
        (T.assign(x=[np.inf] + [1] * 11), {}, "'x'"),
        (T, {"link": "logistic"}, "'logit'"),
        (T, {"alpha": -1}, "alpha"),
    ],
)
def test_bad_input_is_refused(fit, data, options, message):
    with pytest.raises(InputError, match=message):
        fit(data, **options)


def test_two_levels_are_logistic_regression(fit):
    from sklearn.linear_model import LogisticRegression

    peer = LogisticRegression(alpha=1e-15, tol=1e-12, solver="newton-cholesky").fit(T[["x"]], T.y > 0)
    model = fit(T.assign(y=T.y > 0))
    assert_allclose([*model.coef_, *model.thresholds_], [*peer.coef_[0], *-peer.intercept_], atol=1e-7)


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("x", [T.x + 2020, T.x + 1e9, T.x * 1e6, T.x / 1e6, T.x * 1e-30])
def test_units_and_origin_do_not_matter(fit, x, alpha):
    moved, plain = fit(T.assign(x=x), alpha=alpha), fit(T, alpha=alpha)
    assert alpha or moved.coefficients()["z"].item() == pytest.approx(T_SLOPE / T_ERROR, rel=1e-5)
    assert_allclose(
        moved.predict_distribution(x.to_frame()).pmf, plain.predict_distribution(T[["x"]]).pmf, atol=1e-7
    )


@pytest.mark.parametrize("extra", [0, 0.1, 7e8, T.x, 3 - T.x / 7])
def test_a_redundant_column_is_named(fit, extra):
    with pytest.warns(OrdinateWarning, match="Redundant.*'extra'"):
        model = fit(T.assign(extra=extra))
    assert_is_the_fit_of_t(model)
    assert model.coefficients().loc["extra"].isna().all()


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
def test_complete_separation(fit, family, link):
    data = pd.DataFrame({"x": np.arange(1.0, 7), "y": [0, 0, 1, 1, 2, 2]})
    with pytest.warns(SeparationWarning, match="'x'.*penalty"):
        model = fit(data, family=family, link=link)
    assert not np.isfinite(all_estimates(model)[["estimate", "std_error", "ci_high"]]).any(axis=None)
    # The fit is perfect, so the likelihood ratio is the whole deviance of three even levels.
    assert model.coefficients()["z"].item() ** 2 == pytest.approx(12 * np.log(3), rel=1e-3)
    assert "Separation: 'x'" in str(model.summary())
    assert model.predict(data[["x"]]).tolist() == data.y.tolist()
    assert np.isfinite(fit(data, family=family, link=link, alpha=0.01).coef_).all()


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
@pytest.mark.parametrize(("rows", "flipped"), [(60, False), (60, True), (30_000, False), (30_000, True)])
def test_a_separated_dummy_leaves_other_terms_their_estimates(family, link, rows, flipped):
    X, y = simulate(rows, 2)
    dummy = (y == 3) & (np.cumsum(y == 3) <= 4)
    with pytest.warns(SeparationWarning, match="Separation: 'x2' predicts"):
        model = OrdinalRegression(link, family).fit(np.c_[X, dummy != flipped], y)
    rest = OrdinalRegression(link, family).fit(X[~dummy], y[~dummy])
    assert_allclose(model.coefficients().iloc[:2, :2], rest.coefficients().iloc[:, :2], atol=1e-5)
    assert model.coef_[2] == (-np.inf if flipped else np.inf)
    assert np.isfinite(model.thresholds_).all() != flipped


def test_weights_are_counts(fit):
    doubled = fit(T, [2] + [1] * 11)
    assert doubled.coef_ == pytest.approx([0.562679], abs=1e-6)
    assert_allclose(all_estimates(doubled), all_estimates(fit(T.iloc[[0, *range(12)]])))
    assert_is_the_fit_of_t(fit(pd.concat([T, pd.DataFrame({"x": [99], "y": [7]})]), [1] * 12 + [0]))


@pytest.mark.parametrize(("family", "threshold"), [("cumulative", -0.00995), ("adjacent", 4.60517)])
def test_no_features(family, threshold):
    model = ordinate.fit("y ~ 1", {"y": [0, 1, 2], "n": [100, 1, 100]}, family=family, frequency_weights="n")
    assert_allclose(model.thresholds_, [threshold, -threshold], atol=1e-5)
    assert_allclose(model.predict_distribution(T).pmf[5], np.array([100, 1, 100]) / 201)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_thresholds_are_not_penalised(fit, l1_ratio):
    data = pd.DataFrame({"x": [0, 1] * 50, "y": np.repeat([0, 1, 2], [10, 30, 60])})
    assert_allclose(
        fit(data, alpha=50, l1_ratio=l1_ratio).predict_distribution(data[["x"]]).pmf[0], [0.1, 0.3, 0.6]
    )


@pytest.mark.parametrize("rows", [3_000, 40_000])
@pytest.mark.parametrize("outlier", [-40, -1e4, 1e9])
@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_a_wild_outlier_gets_the_true_maximum(link, outlier, rows):
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows)
    y = (2 * x + rng.normal(size=rows) > 0).astype(int)
    x[7], y[7] = outlier, 1
    log_below = special.log_ndtr if link == "probit" else lambda t: np.log(-np.expm1(-np.exp(t)))
    log_above = (lambda t: special.log_ndtr(-t)) if link == "probit" else lambda t: -np.exp(t)

    def loss(p):
        with np.errstate(all="ignore"):
            return -log_below(p[0] - p[1] * x[y == 0]).sum() - log_above(p[0] - p[1] * x[y == 1]).sum()

    model = OrdinalRegression(link).fit(x[:, None], y)
    ours = np.r_[model.thresholds_, model.coef_]
    assert -model.loglik_ == pytest.approx(loss(ours), rel=1e-10)
    assert optimize.minimize(loss, ours * 1.1, method="Nelder-Mead", tol=1e-9).fun >= loss(ours) - 1e-7


def test_a_category_or_column_unseen_in_training_is_refused(fit):
    data = T.assign(site=list("ab") * 6)
    model = fit(data)
    with pytest.raises(InputError, match=r"'site' holds 'c'"):
        model.predict(features(data).assign(site="c"))
    with pytest.raises(ValueError, match="site"):
        model.predict(data[["x"]])
    with pytest.raises(InputError, match=r"'site' holds 'c'"):
        fit(data.assign(site=["c", *data.site[1:]]), [0] + [1] * 11).predict(features(data).assign(site="c"))


def test_rows_with_no_weight_recorded_are_left_out():
    data = D.assign(k=D.k.mask(D.index < 4))
    with pytest.warns(OrdinateWarning, match="4 of 600 rows .* 'k'"):
        assert ordinate.fit("y ~ x", data, frequency_weights="k").coef_ == pytest.approx([0.511662], abs=1e-6)


def test_survey_weights_are_never_taken_for_counts():
    with pytest.raises(InputError, match="sampling_weights"):
        ordinate.fit("y ~ x", D.assign(w=1000.5 * D.k), frequency_weights="w")


def test_an_estimator_refuses_a_missing_weight():
    with pytest.raises(InputError, match="finite"):
        ordinate.OrdinalRegression().fit(T[["x"]], T.y, [np.nan] + [1] * 11)


def test_changing_a_dict_after_the_fit_changes_no_effect():
    data = {name: D[name].to_numpy().copy() for name in ("x", "z", "y")}
    model = ordinate.fit("y ~ x + z", data)
    before = model.marginal_effects()
    data["x"] *= 9
    pd.testing.assert_frame_equal(model.marginal_effects(), before)


def test_one_index_in_two_orders_is_refused():
    X, shuffled = D[["x"]], D.y.sample(frac=1, random_state=0)
    model = ordinate.OrdinalRegression().fit(X, D.y.set_axis(D.index + 5))
    for call in (
        ordinate.OrdinalRegression().fit,
        ordinate.OrdinalBoosting().fit,
        model.score,
        ordinate.Calibrated(model, ordinate.Calibrator()).fit,
        lambda X, y: ordinate.metrics.accuracy(D.y, y),
    ):
        with pytest.raises(InputError, match=r"y.loc\[X.index\]"):
            call(X, shuffled)
