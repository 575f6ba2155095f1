import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import FORCED_BY_DESIGN, jobs, simulate, wine

import ordinate
from ordinate import InputError, OrdinalRegression, metrics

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
