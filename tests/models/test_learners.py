import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_learner import BUILT_IN
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import FORCED_BY_DESIGN, T, jobs, simulate

from ordinate import (
    FrankHall,
    InputError,
    OrdinalBoosting,
    OrdinalEnsemble,
    OrdinalMLP,
    OrdinateWarning,
    metrics,
)

LEARNERS = {
    **BUILT_IN,
    "own classifier": partial(
        FrankHall, GradientBoostingClassifier(max_depth=2, subsample=0.7, min_samples_leaf=20)
    ),
}
ORDER = ["low", "mid", "high"]


@pytest.fixture(params=LEARNERS)
def make(request):
    return partial(LEARNERS[request.param], random_state=0)


def raw_frame(rows, seed):
    """Each kind of column carries signal; the last value is the true probabilities."""
    rng = np.random.default_rng(seed)
    x, days, shop, gone = (
        rng.normal(size=rows),
        rng.integers(700, size=rows),
        rng.integers(6, size=rows),
        rng.random(rows) < 0.2,
    )
    score = np.where(gone, 2.5, 2 * np.sin(2 * x)) + days / 300 + 2 * (shop % 2) - 3
    cdf = special.expit(np.array([-1, 1, np.inf]) - score[:, None])
    X = pd.DataFrame(
        {
            "x": np.where(gone, np.nan, x),
            "day": pd.to_datetime(19000 + days, unit="D"),
            "shop": np.array(list("abcdef"))[shop],
        }
    )
    return X, np.take(ORDER, (cdf < rng.random((rows, 1))).sum(1)), np.diff(cdf, prepend=0)


def test_raw_frames_come_near_the_true_probabilities(make):
    (X, y, _), (new, _, truth) = raw_frame(1500, 0), raw_frame(500, 1)
    model = pickle.loads(pickle.dumps(make(levels=ORDER).fit(X, y)))
    pmf = model.predict_distribution(new).pmf
    assert abs(pmf - truth).mean() < 0.075
    assert_allclose(model.predict_proba(new), pmf[:, [2, 0, 1]])
    assert_allclose(
        model.predict_distribution(
            pl.from_pandas(new.drop(columns="shop")).with_columns(shop=pl.Series(new.shop.tolist()))
        ).pmf,
        pmf,
    )
    odd = model.predict_distribution(new.head(2).assign(shop=["unseen", None], x=[np.inf, -1e300])).pmf
    assert (odd >= 0).all()
    assert_allclose(odd.sum(1), 1)


def test_a_seed_repeats_a_fit_and_weight_zero_drops_a_row(make):
    X, y = simulate(200)
    padded = make().fit(np.r_[X * 9, X], np.r_[y + 3, y], np.repeat([0, 1], 200))
    assert_array_equal(padded.predict_proba(X), make().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("name", BUILT_IN)
def test_no_signal_gives_the_frequencies(name, noise):
    X, y = noise * np.random.default_rng(0).normal(size=(1000, 2)), np.repeat([0, 1, 2], [100, 300, 600])
    assert (
        abs(LEARNERS[name](random_state=0).fit(X, y).predict_proba(X) - [0.1, 0.3, 0.6]).mean()
        < 0.005 + 0.015 * noise
    )


def test_tiny_data_with_an_empty_and_a_single_row_level(make):
    with pytest.warns(OrdinateWarning, match="level 3"):
        pmf = make(levels=range(5)).fit(T[["x"]], [*T.y[:-1], 4]).predict_proba(T[["x"]])
    assert (pmf[:, 3] == 0).all()
    assert_allclose(pmf.sum(1), 1)


def test_balanced_weights_bring_out_rare_levels(make):
    X, y = simulate(900, levels=12)
    y = np.digitize(y, [1, 11])
    plain, balanced = (make(class_weight=weights).fit(X, y).predict(X) for weights in (None, "balanced"))
    assert (balanced != 1).sum() > (plain != 1).sum()


def test_soft_targets_are_learned():
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    soft = np.repeat([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], 100, axis=0)
    assert_allclose(OrdinalBoosting(random_state=0).fit(X, soft).predict_proba(X), soft, atol=0.01)


@pytest.mark.parametrize("options", [{}, {"early_stopping": False, "n_estimators": 30}, {"link": "cloglog"}])
def test_contributions_add_up_to_the_latent_score(options):
    X, y, _ = raw_frame(600, 0)
    model = OrdinalBoosting(levels=ORDER, random_state=0, **options).fit(X := X.assign(idle=1.0), y)
    parts = model.contributions(X)
    assert list(parts) == [*X, "base"]
    assert_allclose(parts.sum(axis=1), model.latent_score(X), atol=1e-6)
    assert (parts["idle"] == 0).all()
    assert abs(parts["x"].mean()) < 0.1 < parts["x"].std()
    if "link" not in options:
        assert_allclose(
            special.expit(model.thresholds_ - model.latent_score(X)[:, None]),
            model.predict_distribution(X).cdf[:, :-1],
        )


def test_monotone_constraints_hold():
    X, y, _ = raw_frame(600, 0)
    model = OrdinalBoosting(levels=ORDER, monotone_constraints={"x": 1}, random_state=0).fit(X, y)
    along = model.predict_distribution(X.iloc[[0] * 99].assign(x=np.linspace(-4, 4, 99))).expected_rank()
    assert (np.diff(along) >= -1e-12).all()
    assert np.ptp(along) > 0.1


def test_a_large_table_holds_out_one_part_and_comes_near_the_truth():
    (X, y, _), (new, _, truth) = raw_frame(45_000, 0), raw_frame(2000, 1)
    y[7] = "top"
    model = OrdinalBoosting(levels=[*ORDER, "top"], random_state=0).fit(X, y)
    pmf = model.predict_distribution(new).pmf
    assert len(model.member_.trees.texts) == 1
    assert abs(pmf[:, :3] - truth).mean() < 0.02
    assert 0 < pmf[:, 3].mean() < 0.001


def test_the_ensemble_leans_on_the_member_that_fits():
    X, y = jobs.drop(columns="duration")[::3], jobs.duration[::3]
    model = OrdinalEnsemble(random_state=0).fit(X, y)
    assert model.weights_.sum() == pytest.approx(1)
    assert model.weights_["linear"] < 0.1
    assert model.scores_.idxmin() == "blend"


def test_frank_hall_passes_raw_columns_to_a_pipeline():
    inner = make_pipeline(make_column_transformer((OneHotEncoder(), ["protocol"])), LogisticRegression())
    model = FrankHall(inner).fit(jobs, jobs.duration, np.ones(len(jobs)))
    assert_allclose(
        model.predict_distribution(jobs).cdf[:, 0],
        inner.fit(jobs, jobs.duration > "very fast").predict_proba(jobs)[:, 0],
    )
    ranks = jobs.duration.cat.codes, model.predict_distribution(jobs).ranks()
    assert metrics.scorer("quadratic_kappa")(model, jobs, jobs.duration) == pytest.approx(
        cohen_kappa_score(*ranks, weights="quadratic")
    )


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (OrdinalBoosting(), np.arange(60) / 7, "continuous"),
        (OrdinalBoosting(monotone_constraints=[1]), np.arange(60) % 3, "each of the 3"),
        (OrdinalBoosting(learning_rate=0), np.arange(60) % 3, "learning_rate"),
        (OrdinalBoosting(lightgbm_params={"max_dept": 2}), np.arange(60) % 3, "Did you mean 'max_depth'"),
        (OrdinalBoosting(lightgbm_params={"boosting_type": "dart"}), np.arange(60) % 3, "cannot set"),
        (
            OrdinalBoosting(lightgbm_params={"monotone_constraint": [1, 0, 0]}),
            np.arange(60) % 3,
            "own monotone",
        ),
        (OrdinalMLP(), ORDER * 20, "no known order"),
    ],
)
def test_bad_input_is_refused(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(simulate(60)[0], y)


def expected_failures(estimator):
    failures = {"check_classifiers_classes": FORCED_BY_DESIGN["check_classifiers_classes"]}
    if getattr(estimator, "estimator", None) is None:
        for kind in ("dense", "sparse"):
            failures[f"check_sample_weight_equivalence_on_{kind}_data"] = (
                "so few distinct rows are not taken for copies"
            )
    return failures


# One check wants `predict` to be the most likely class, which the default, the median, need not be.
@parametrize_with_checks(
    [
        OrdinalBoosting(n_estimators=20, decode="mode"),
        OrdinalMLP(effort=0.2, decode="mode"),
        OrdinalEnsemble(decode="mode"),
        FrankHall(decode="mode"),
        FrankHall(LogisticRegression(tol=1e-9, max_iter=999), decode="mode"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_category_with_many_values_is_learned(name):
    rng = np.random.default_rng(0)
    code = rng.integers(200, size=3000)
    X, y = (
        pd.DataFrame({"zip": code.astype(str)}),
        np.digitize(3 * rng.normal(size=200)[code] + rng.logistic(size=3000), [-3, 0, 3]),
    )
    model = LEARNERS[name](random_state=0).fit(X[:1800], y[:1800])
    # Knowing nothing scores 0.19.
    assert metrics.ranked_probability_score(y[1800:], model.predict_distribution(X[1800:])) < 0.115
    with pytest.raises(InputError, match="not among the categories"):
        model.predict(X.astype(int))


def test_local_time_infinities_and_nullable_columns(make):
    rng = np.random.default_rng(0)
    when = pd.Series(pd.date_range("2020-01-01", periods=900, freq="7h", tz="Asia/Tokyo"))
    x = rng.normal(size=900)
    X = pd.DataFrame(
        {"when": when, "x": np.where(x < -0.4, -np.inf, x), "n": pd.array([1, None, 3] * 300, "Int64")}
    )
    y = (when.dt.day_of_week >= 5).astype(int) + (x > 0.3)
    assert make().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_the_ensemble_finds_the_ratio_of_two_close_columns():
    rng = np.random.default_rng(0)
    size, ratio = rng.lognormal(size=1200), rng.normal(size=1200)
    X, y = np.c_[size, size * np.exp(0.01 * ratio)], np.digitize(ratio, [-0.5, 0.5])
    assert OrdinalEnsemble(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9


@pytest.mark.parametrize("name", BUILT_IN)
def test_importances_are_shares_of_the_variance_by_raw_column(name):
    rng = np.random.default_rng(0)
    x, shop, days = rng.normal(size=3000), rng.integers(2, size=3000), rng.integers(700, size=3000)
    X = pd.DataFrame({"day": pd.to_datetime(days, unit="D"), "x": x, "shop": np.take(["a", "b"], shop)})
    # The shop's part of the score has a quarter of the variance of x's.
    y = np.digitize(x + shop + 0.3 * rng.normal(size=3000), np.arange(-2, 3.1, 0.5))
    assert_allclose(LEARNERS[name](random_state=0).fit(X, y).feature_importances_, [0, 0.8, 0.2], atol=0.05)


def test_the_best_round_is_the_number_of_trees():
    X, y, _ = raw_frame(600, 0)
    assert OrdinalBoosting(levels=ORDER, n_estimators=7, early_stopping=False).fit(X, y).best_iteration_ == 7
    assert 7 < OrdinalBoosting(levels=ORDER, random_state=0).fit(X, y).best_iteration_ < 200


@pytest.mark.parametrize(
    ("alias", "name", "value"),
    [
        ("reg_lambda", "lambda_l2", 500),
        ("min_child_samples", "min_data_in_leaf", 99),
        ("eta", "learning_rate", 0.01),
        ("subsample", "bagging_fraction", 0.3),
        ("random_state", "seed", 5),
    ],
)
def test_lightgbm_aliases_are_honoured(alias, name, value):
    X, y, _ = raw_frame(400, 0)
    plain, main, other = (
        OrdinalBoosting(levels=ORDER, lightgbm_params=given, random_state=0).fit(X, y).predict_proba(X)
        for given in (None, {name: value}, {alias: value})
    )
    assert_array_equal(other, main)
    assert abs(main - plain).max() > 0.01
