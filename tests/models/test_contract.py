"""Every kind of fitted model answers the same calls alike."""

import pickle
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import survey

import ordinate
from ordinate import (
    Calibrated,
    Calibrator,
    ConformalIntervals,
    InputError,
    OrdinalRegression,
    OrdinateWarning,
    as_model,
)

DATA = survey[::2].astype({"vote": str})
X, y, LEVELS = DATA[["age", "ideology", "vote"]], DATA["party"], list(survey["party"].cat.categories)


def pipeline():
    columns = make_column_transformer((OneHotEncoder(drop="first"), ["vote"]), remainder="passthrough")
    return make_pipeline(columns, OrdinalRegression())


def calibrated(model):
    return Calibrated(model, Calibrator(), ConformalIntervals()).fit(X, y)


MAKERS = {
    "formula": lambda: ordinate.fit("party ~ age + ideology + vote", DATA),
    "mixed": lambda: ordinate.fit("party ~ age + ideology + (1 | vote)", DATA),
    "regression": lambda: OrdinalRegression().fit(X, y),
    "numeric regression": lambda: OrdinalRegression().fit(X[["age", "ideology"]], y),
    "boosting": lambda: ordinate.OrdinalBoosting(n_estimators=20, random_state=0).fit(X, y),
    "mlp": lambda: ordinate.OrdinalMLP(effort=0.2, random_state=0).fit(X, y),
    "ensemble": lambda: ordinate.OrdinalEnsemble(random_state=0).fit(X, y),
    "frank-hall": lambda: ordinate.FrankHall(random_state=0).fit(X, y),
    "own classifier": lambda: ordinate.FrankHall(LogisticRegression()).fit(X, y),
    "own pipeline": lambda: ordinate.FrankHall(
        make_pipeline(pipeline()[0], LogisticRegression(max_iter=999))
    ).fit(X, y),
    "pipeline": lambda: as_model(pipeline().fit(X, y)),
    "search": lambda: as_model(
        GridSearchCV(pipeline(), {"ordinalregression__alpha": [0, 1]}, cv=2).fit(X, y)
    ),
    "calibrated formula": lambda: calibrated(fitted("formula")),
    "calibrated pipeline": lambda: calibrated(pipeline().fit(X, y)),
}


@cache
def fitted(name):
    return MAKERS[name]()


@pytest.fixture(params=MAKERS)
def model(request):
    return fitted(request.param)


def test_the_calls_agree(model):
    dist = model.predict_distribution(X)
    assert isinstance(model, ordinate.Model)
    assert (model.levels_.tolist(), dist.levels.tolist(), model.classes_.tolist()) == (
        LEVELS,
        LEVELS,
        sorted(LEVELS),
    )
    assert_allclose(model.predict_proba(X), pd.DataFrame(dist.pmf, columns=LEVELS)[sorted(LEVELS)])
    assert_array_equal(model.predict(X), dist.median())
    for rule in ("mode", "mean", 0.9, 1 - np.eye(7)):
        assert_array_equal(model.predict(X, rule), dist.decode(rule))
    assert {"age", "ideology"} <= set(model.schema_.inputs)
    assert ordinate.metrics.spearman(y, dist) > 0.5


def test_rows_may_come_in_any_form(model):
    rows = DATA.iloc[:6, ::-1].assign(note="ignored")
    expected, records = model.predict_distribution(X[:6]).pmf, rows.to_dict("records")
    for form in (rows, records, rows.to_dict("list"), pl.DataFrame(records)):
        assert_allclose(model.predict_distribution(form).pmf, expected)
    assert_allclose(model.predict_distribution(records[0] | {"tags": ["a", "b"]}).pmf, expected[:1])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_distribution(rows).pmf, expected)
    with pytest.raises(ValueError, match="ideology"):
        model.predict(rows.drop(columns="ideology"))


def test_partitioned_rows_give_lazy_answers(model):
    lazy = dd.from_pandas(X.reset_index(drop=True), 3)
    assert_array_equal(model.predict(lazy, "mode").compute(scheduler="sync"), model.predict(X, "mode"))
    assert_allclose(model.predict_proba(lazy).compute(scheduler="sync"), model.predict_proba(X))


@pytest.mark.parametrize("name", ["formula", "regression", "boosting", "calibrated formula"])
def test_an_array_is_taken_in_the_order_of_the_fit_and_says_so(name):
    with pytest.warns(OrdinateWarning, match="'age', 'ideology', 'vote', in that order"):
        assert_allclose(fitted(name).predict_proba(X.to_numpy()), fitted(name).predict_proba(X))


@pytest.mark.parametrize("names", [[0, 1], [7, 3]])
def test_columns_named_by_numbers_are_found_by_name_too(names):
    frame = X[["age", "ideology"]].set_axis(names, axis=1)
    model = OrdinalRegression().fit(frame, y)
    assert_allclose(model.predict_proba(frame.iloc[:, ::-1]), fitted("numeric regression").predict_proba(X))


def test_a_bare_pipeline_passes_the_decoding_rule_on():
    assert_array_equal(pipeline().fit(X, y).predict(X, decode=0.9), fitted("regression").predict(X, 0.9))


def test_a_clone_of_calibrated_keeps_the_model_and_forgets_the_calibration():
    original = fitted("calibrated pipeline")
    copy = clone(original)
    assert not hasattr(copy.calibrator, "temperature_")
    assert_array_equal(copy.fit(X, y).predict_interval(X), original.predict_interval(X))
    assert (
        cross_val_score(original, X, y, cv=2, scoring=ordinate.metrics.scorer("quadratic_kappa")).min() > 0.5
    )


@pytest.mark.parametrize("name", ["offset", "marginal"])
def test_calibrated_forwards_options(name):
    options = {"offset": X["age"] / 20} if name == "offset" else {"marginal": True}
    model = OrdinalRegression().fit(X, y, **options) if name == "offset" else fitted("mixed")
    safe, dist = (
        Calibrated(model, Calibrator()).fit(X, y, **options),
        model.predict_distribution(X, **options),
    )
    assert_allclose(
        safe.predict_distribution(X, **options).pmf, Calibrator().fit(dist, y).transform(dist).pmf
    )
    safe = Calibrated(model, conformal=ConformalIntervals()).fit(X, y, **options)
    assert_array_equal(safe.predict_interval(X, **options), safe.conformal.predict(dist))


def test_calibrated_gives_its_two_parts_different_rows(monkeypatch):
    seen = []
    for part in (Calibrator, ConformalIntervals):
        monkeypatch.setattr(
            part,
            "fit",
            lambda self, dist, labels, fit=part.fit: (seen.append(set(labels)), fit(self, dist, labels))[1],
        )
    # Each row has a label of its own.
    rows, labels = np.random.default_rng(0).normal(size=(40, 1)), np.arange(40)
    Calibrated(OrdinalRegression().fit(rows, labels), Calibrator(), ConformalIntervals()).fit(rows, labels)
    assert [len(half) for half in seen] == [20, 20]
    assert not seen[0] & seen[1]


def test_what_is_no_ordinal_model_is_refused():
    with pytest.raises(InputError, match="LogisticRegression has no predict_distribution"):
        Calibrated(make_pipeline(LogisticRegression()))


def test_a_model_fitted_to_an_array_never_reorders_a_frame():
    frame = X[["age", "ideology"]].set_axis([1, 0], axis=1)
    model = OrdinalRegression().fit(frame.to_numpy(), y)
    assert_allclose(model.predict_proba(frame), fitted("numeric regression").predict_proba(X))
    with pytest.warns(OrdinateWarning, match="in that order"):
        unnamed = fitted("numeric regression").predict_proba(pd.DataFrame(frame.to_numpy()))
    assert_allclose(unnamed, model.predict_proba(frame))


def test_a_pipeline_that_reads_dicts_gets_them():
    records = X.to_dict("records")
    inner = make_pipeline(DictVectorizer(), OrdinalRegression(alpha=0.01)).fit(records, y)
    assert_array_equal(as_model(inner).predict(records), inner.predict(records))


def test_a_search_tunes_the_calibration_and_cannot_seem_to_tune_the_model():
    model, scoring = Calibrated(fitted("regression"), Calibrator()), ordinate.metrics.scorer("log_loss")
    search = GridSearchCV(
        model, {"calibrator__method": ["temperature", "thresholds"]}, scoring=scoring, cv=2
    ).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    with pytest.raises(InputError, match="never refitted"):
        model.set_params(model__alpha=1)
