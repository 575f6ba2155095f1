"""Learners on rows that are no independent draws, and what they make of their held-out predictions."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from every_learner import BUILT_IN
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import simulate

import ordinate
from ordinate import (
    FrankHall,
    InputError,
    OrdinalBoosting,
    OrdinalMLP,
    OrdinateWarning,
    metrics,
)

LEARNERS = {
    **BUILT_IN,
    "own classifier": partial(FrankHall, RandomForestClassifier(20, min_samples_leaf=3)),
}


@pytest.fixture(params=LEARNERS)
def make(request):
    return partial(LEARNERS[request.param], random_state=0)


def panel(seed, people=150):
    """The features tell people apart, and most of the outcome is a person's own."""
    rng, person = np.random.default_rng(seed), np.arange(people).repeat(6)
    X = np.c_[rng.normal(size=(people, 4))[person], rng.normal(size=len(person))]
    latent = X[:, 0] + 2 * rng.normal(size=people)[person] + rng.normal(size=len(person))
    return X, np.digitize(latent, [-3, -2, -1, 0, 1, 2, 3]), person


def covered(model, X, y):
    low, high = model.predict_interval(X, coverage=0.8)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("name", BUILT_IN)
def test_repeating_every_row_changes_nothing(name):
    X, y = simulate(200)
    once, often = (LEARNERS[name](random_state=0).fit(X.repeat(n, 0), y.repeat(n)) for n in (1, 5))
    assert_allclose(often.predict_proba(X), once.predict_proba(X), atol=1e-6)
    assert_array_equal(often.predict_interval(X), once.predict_interval(X))
    assert_allclose(often.out_of_fold_.distribution.pmf[::5], once.out_of_fold_.distribution.pmf, atol=1e-6)


@pytest.mark.parametrize("is_told", [False, True])
def test_intervals_and_scores_hold_for_new_people(make, is_told):
    (X, y, person), (new, truth, _) = panel(0), panel(1, 600)
    order = np.random.default_rng(0).permutation(len(y)) if is_told else np.arange(len(y))
    model = make().fit(X[order], y[order], groups=person[order] if is_told else None)
    held_out = model.out_of_fold_
    assert 0.75 < covered(model, new, truth) < 0.9
    assert held_out.holds_for.startswith("new groups" if is_told else "new people")
    assert_array_equal(held_out.y, y[order][held_out.rows])
    claimed = metrics.ranked_probability_score(held_out.y, held_out.distribution)
    assert claimed == pytest.approx(
        metrics.ranked_probability_score(truth, model.predict_distribution(new)), rel=0.15
    )


def test_with_time_the_latest_rows_judge_and_are_then_learned(make):
    rng, time = np.random.default_rng(0), np.random.default_rng(1).permutation(1000)
    X = pd.DataFrame({"x": rng.normal(size=1000), "offer": (time >= 900) * rng.integers(2, size=1000)})
    y = np.digitize(2 * X.x + 5 * X.offer + rng.logistic(size=1000), [-1, 1])
    model = make().fit(X, y, time=pd.to_datetime(time, unit="D"))
    assert model.out_of_fold_.holds_for == "later dates"
    assert sorted(time[model.out_of_fold_.rows]) == list(range(700, 1000))
    without, with_offer = model.predict_distribution({"x": [0, 0], "offer": [0, 1]}).expected_rank()
    assert with_offer > without + 0.25


def test_a_validation_set_judges_and_is_never_trained_on(make):
    X, y = simulate(900)
    X = np.c_[X, np.arange(900) >= 800]
    y[800:] = y.max()
    model = make().fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    assert_array_equal(model.out_of_fold_.y, y[600:])
    assert_allclose(model.out_of_fold_.distribution.pmf, model.predict_distribution(X[600:]).pmf, atol=1e-4)
    assert_allclose(
        model.predict_proba(X[800:]),
        model.predict_proba(X[800:] * (np.arange(X.shape[1]) < X.shape[1] - 1)),
        atol=0.15,
    )
    with pytest.raises(InputError, match="takes the place"):
        make().fit(X, y, groups=np.arange(900), X_val=X, y_val=y)


def test_one_groups_argument_serves_a_search_and_its_learner():
    X, y, person = panel(0, 40)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(OrdinalBoosting(n_estimators=20), {"num_leaves": [4]}, cv=GroupKFold(2))
        assert search.fit(X, y, groups=person).best_estimator_.out_of_fold_.holds_for == "new groups"


def test_too_few_groups_give_the_whole_scale():
    X, y, person = panel(0, 40)
    with pytest.warns(OrdinateWarning, match="with 5, every interval"):
        low, high = OrdinalMLP().fit(X, y, groups=person % 5).predict_interval(X)
    assert (low == y.min()).all()
    assert (high == y.max()).all()


def test_intervals_and_kappa_survive_a_file_and_ignore_the_batch(tmp_path):
    X, y = simulate(3000)
    X = X.round()
    model = OrdinalBoosting(decode="kappa", random_state=0).fit(X[:1000], y[:1000])
    ordinate.save(model, tmp_path / "model.ord")
    loaded, new = ordinate.load(tmp_path / "model.ord"), X[1000:]
    assert_array_equal(
        np.hstack([loaded.predict_interval(row[None]) for row in new[:50]]),
        np.array(model.predict_interval(new))[:, :50],
    )
    kappas = [metrics.quadratic_kappa(y[1000:], loaded.predict(new, rule)) for rule in (None, "median")]
    assert kappas[0] > kappas[1]


def test_without_held_out_rows_there_is_no_interval():
    X, y = simulate(100)
    with pytest.raises(InputError, match="X_val"):
        OrdinalBoosting(early_stopping=False, n_estimators=5).fit(X, y).predict_interval(X)


def counted_survey():
    """Each cell of a small grid at each level, with its count; and the true P(Y = k) of each."""
    X = pd.DataFrame(np.indices((3, 4, 2, 3)).reshape(4, -1).T, columns=["a", "b", "c", "y"])
    y = X.pop("y")
    pmf = ordinate.OrdinalDistribution.from_logits((X.a - X.c - 0.5).to_numpy()[:, None] - [-0.7, 0.7]).pmf
    return X, y, np.random.default_rng(0).poisson(70 * pmf[np.arange(72), y]), pmf


@pytest.mark.parametrize("form", ["counts", "shares", "sorted rows", "rows by cell"])
def test_a_table_of_counts_is_its_people(make, form):
    X, y, counts, truth = counted_survey()
    order = np.random.default_rng(0).permutation(72) if form == "rows by cell" else np.arange(72)
    if "rows" in form:
        model = make().fit(X.iloc[order.repeat(counts[order])], y[order.repeat(counts[order])])
    else:
        model = make().fit(X, y, counts / (1 if form == "counts" else counts.sum()))
    assert model.out_of_fold_.holds_for == "new rows"
    # The levels' frequencies are 0.14 off.
    assert abs(model.predict_proba(X) - truth).mean() < 0.055


def test_a_level_that_first_comes_late_leaves_the_intervals(make):
    X, y = simulate(300)
    y[-1] = y.max() + 1
    assert len(make().fit(X, y, time=pd.Categorical(np.arange(300))).predict_interval(X[:2])[0]) == 2


def test_a_validation_set_may_lack_levels_or_have_new_ones():
    X, y = simulate(300)
    model = OrdinalBoosting().fit(X, y, X_val=X[:9], y_val=[y.max()] * 8 + [y.max() + 1])
    assert model.out_of_fold_.rows.tolist() == list(range(8))


def test_wrappers_pass_on_the_intervals():
    X, y = simulate(300)
    pipeline = make_pipeline(StandardScaler(), OrdinalMLP(random_state=0)).fit(X, y)
    expected = pipeline[-1].predict_interval(pipeline[0].transform(X), 0.6)
    assert_array_equal(ordinate.as_model(pipeline).predict_interval(X, coverage=0.6), expected)
    safe = ordinate.Calibrated(pipeline, conformal=ordinate.ConformalIntervals(0.8)).fit(X, y)
    assert_array_equal(safe.predict_interval(X, coverage=0.8), safe.predict_interval(X))
    with pytest.raises(InputError, match="calibrated for"):
        safe.predict_interval(X, coverage=0.6)
