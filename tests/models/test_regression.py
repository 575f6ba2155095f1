import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as sk
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import FORCED_BY_DESIGN, T_SLOPE, T, jobs, simulate, survey, wine

import ordinate
from ordinate import InputError, OrdinalRegression, OrdinateWarning, metrics

ORDER = ["low", "medium", "high", "top"]


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
@parametrize_with_checks([OrdinalRegression()], expected_failed_checks=lambda _: FORCED_BY_DESIGN)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_classes_are_sorted_and_levels_are_ranked():
    X, ranks = simulate(300)
    y = np.take(ORDER, ranks)
    model = OrdinalRegression(levels=ORDER).fit(X, y)
    assert (model.classes_.tolist(), model.levels_.tolist()) == (sorted(ORDER), ORDER)
    assert sk.log_loss(y, model.predict_proba(X)) == pytest.approx(-model.loglik_ / 300)
    with pytest.raises(InputError, match="ranks"):
        cross_val_predict(model, X, y, method="predict_proba")


@pytest.mark.parametrize("rule", ["median", "mode", "mean", 0.8, 1 - np.eye(4)])
@pytest.mark.parametrize("link", ["logit", "cloglog", "loglog"])
def test_predict_decodes_the_distribution(rule, link):
    X, y = simulate(500)
    model = OrdinalRegression(link, decode=rule).fit(X, y)
    assert (model.predict(X) == model.predict_distribution(X).decode(rule)).all()


@pytest.mark.parametrize("name", ["ranked_probability_score", "mean_absolute_error", "quadratic_kappa"])
def test_scorers_find_the_scale_inside_a_search(name):
    X, ranks = simulate(300)
    y, pipeline = np.take(ORDER, ranks), make_pipeline(StandardScaler(), OrdinalRegression(levels=ORDER))
    search = GridSearchCV(pipeline, {"ordinalregression__alpha": [0, 100]}, scoring=metrics.scorer(name)).fit(
        X, y
    )
    assert search.best_params_ == {"ordinalregression__alpha": 0}
    direct = getattr(metrics, name)(ranks, OrdinalRegression().fit(X, ranks).predict_distribution(X))
    assert abs(metrics.scorer(name)(search, X, y)) == pytest.approx(direct)


@pytest.mark.parametrize(
    "scoring", [None, metrics.scorer("linear_kappa"), metrics.scorer("ranked_probability_score")]
)
def test_cross_validation_survives_a_level_that_training_lacked(scoring):
    X, y = simulate(90)
    y = np.r_[9, y[1:]] / 2
    assert np.isfinite(
        cross_val_score(OrdinalRegression(), X, y, cv=KFold(3), scoring=scoring, error_score="raise")
    ).all()


def test_incomplete_features_are_refused():
    X = jobs[["hour", "compounds"]]
    model = OrdinalRegression().fit(X, jobs.duration)
    with pytest.raises(InputError, match="'hour' hold NaN"):
        model.predict(X.assign(hour=np.nan))


@pytest.mark.parametrize(
    "terms",
    [
        ".",
        "C(tv_news) + `home town`",
        "bs(age, df=4) * vote + log(`home town` + 1)",
        "cr(age, df=3) + poly(income, 2) + scale(ideology)",
        "C(education, contr.treatment('college')) + vote:age - 1",
        "I(age > 50) + sqrt(income) + np.minimum(age, 60)",
    ],
)
def test_a_pickled_model_predicts_any_rows_of_a_raw_frame(terms):
    data = survey.rename(columns={"population": "home town"})
    model = pickle.loads(pickle.dumps(ordinate.fit(f"party ~ {terms}", data)))
    dist = model.predict_distribution(data)
    assert metrics.log_loss(data.party, dist) == pytest.approx(-model.loglik_ / len(data))
    row = data.iloc[[3], ::-1].drop(columns="party").astype({"education": str})
    for new in (row, pl.DataFrame(row.to_dict("list")), row.iloc[0].to_dict()):
        assert_allclose(model.predict_distribution(new).pmf, dist.pmf[[3]])
    assert np.isfinite(model.predict_distribution(row.assign(age=105)).pmf).all()


@pytest.mark.parametrize("term", ["temp", "C(temp)", "temp * contact"])
def test_categories_keep_their_order_and_refuse_strangers(term):
    data = pl.DataFrame(wine.to_dict("list")).cast({"temp": pl.Enum(["warm", "unused", "cold"])})
    model = ordinate.fit(f"rating ~ {term} + C(judge)", data)
    assert model.coefficients().index[0].endswith("[T.cold]")
    for column, value in [("temp", "unused"), ("judge", 10)]:
        with pytest.raises(InputError, match=f"'{column}' holds '?{value}"):
            model.predict(wine.assign(**{column: value}))


def test_missing_values_are_counted_and_predictions_stay_aligned():
    data = pd.concat([pd.DataFrame({"x": [np.nan, 3], "y": [1, None]}), T]).assign(unused=np.nan)
    with pytest.warns(OrdinateWarning, match="2 of 14 rows"):
        model = ordinate.fit("y ~ x", data)
    assert model.coef_ == pytest.approx([T_SLOPE], abs=1e-6)
    assert "12 used, 2 left out (missing values)" in str(model.summary())
    with pytest.warns(OrdinateWarning, match="1 of 14 rows"):
        predicted = model.predict(data)
    assert_allclose(predicted, [np.nan, 0, *model.predict(T)])


def test_dates_are_days():
    data = T.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(T.x, "D"))
    assert ordinate.fit("y ~ x", data).coef_ == pytest.approx([T_SLOPE], abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("party ~ agee", "Did you mean 'age'"),
        ("party ~ log(agee)", "agee"),
        ("party ~ age +", "Cannot read"),
        ("party ~ mystery(age)", "mystery"),
        ("age + vote", "outcome"),
        ("log(age) ~ vote", "left side"),
        ("party ~ party", "own predictors"),
        ("party ~ log(tv_news)", r"log\(tv_news\)"),
        ("party ~ I(age - age.mean())", "other rows"),
        ("party ~ name", "identifier"),
    ],
)
def test_bad_formulas_are_explained(formula, message):
    with pytest.raises(InputError, match=message):
        ordinate.fit(formula, survey.assign(name=[f"voter {i}" for i in range(len(survey))]))


def test_the_summary_in_text_and_html():
    data = wine.assign(rating=np.array(["", "<b>", "mild", "moderate", "strong", "harsh"])[wine.rating])
    summary = ordinate.fit(
        "rating ~ temp + contact", data, ["<b>", "mild", "moderate", "strong", "harsh"]
    ).summary()
    for text in (str(summary), summary._repr_html_()):
        for part in (
            "threshold[k] - score",
            "mild|moderate",
            "2.5031",
            "12.2203",
            "-86.492",
            "184.98",
            "72 used",
        ):
            assert part in text
    assert "<b>" not in summary._repr_html_()
