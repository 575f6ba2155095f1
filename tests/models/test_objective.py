"""The objective in each interface of LightGBM and XGBoost, against a simulation's true probabilities."""

import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import special

from ordinate import InputError, OrdinalObjective

THRESHOLDS = np.array([-2.0, -1.5, 0.5, 3.0])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(9000, 3))
SCORE = 3 * np.sin(X[:, 0]) + (X[:, 1] > 0)
RANKS = np.searchsorted(THRESHOLDS, SCORE + RNG.logistic(size=len(X)))
TRUTH = special.expit(THRESHOLDS - SCORE[:, None])
TRAIN, VALID, NEW = slice(6000), slice(6000, 8000), slice(8000, None)


def lightgbm_train(objective, y, weight):
    parameters = {"objective": objective, "num_leaves": 4, "verbose": -1, "early_stopping_round": 100}
    sets = [lightgbm.Dataset(X[rows], y[rows], weight=weight[rows]) for rows in (TRAIN, VALID)]
    return lightgbm.train(parameters, sets[0], 900, sets[1:], feval=objective.lightgbm_metric), X[NEW]


def lightgbm_regressor(objective, y, weight):
    model = lightgbm.LGBMRegressor(objective=objective, num_leaves=4, n_estimators=150, verbose=-1)
    return model.fit(X[TRAIN], y[TRAIN], weight[TRAIN]), X[NEW]


def xgboost_train(objective, y, weight):
    train, valid = (xgboost.DMatrix(X[rows], y[rows], weight=weight[rows]) for rows in (TRAIN, VALID))
    options = {"custom_metric": objective.xgboost_metric, "early_stopping_rounds": 100, "verbose_eval": False}
    model = xgboost.train({"max_depth": 2}, train, 900, evals=[(valid, "valid")], obj=objective, **options)
    return model, X[NEW]


def xgboost_regressor(objective, y, weight):
    model = xgboost.XGBRegressor(
        objective=objective, max_depth=2, eval_metric=objective.xgboost_metric, early_stopping_rounds=20
    )
    evaluation = {
        "eval_set": [(X[VALID], y[VALID])],
        "sample_weight_eval_set": [weight[VALID]],
        "verbose": False,
    }
    return model.fit(X[TRAIN], y[TRAIN], sample_weight=weight[TRAIN], **evaluation), X[NEW]


@pytest.mark.parametrize("train", [lightgbm_train, lightgbm_regressor, xgboost_train, xgboost_regressor])
def test_it_finds_the_true_probabilities_and_gaps(train):
    # Weightless rows carry wrong labels.
    weight = (np.arange(len(X)) % 5 > 0) * 1.0
    objective = OrdinalObjective()
    model, new = train(objective, np.where(weight, RANKS, 0) / 10 + 1, weight)
    model, objective = pickle.loads(pickle.dumps((model, objective)))
    predicted = objective.predict_distribution(model, new)
    assert predicted.levels.tolist() == [1, 1.1, 1.2, 1.3, 1.4]
    assert abs(predicted.cdf[:, :-1] - TRUTH[NEW]).mean() < 0.02
    assert_allclose(np.diff(objective.thresholds_), np.diff(THRESHOLDS), rtol=0.15)


def test_text_levels_take_ranks_and_a_second_fit_starts_afresh():
    objective, ones = OrdinalObjective(list("abcdef")), np.ones(len(X))
    lightgbm_regressor(objective, RANKS.clip(max=1), ones)
    predicted = objective.predict_distribution(*lightgbm_regressor(objective, RANKS, ones))
    assert abs(predicted.cdf[:, :4] - TRUTH[NEW]).mean() < 0.02
    assert not predicted.pmf[:, 5].any()


def test_slips_are_refused():
    with pytest.raises(InputError, match="no thresholds"):
        OrdinalObjective().distribution([0.0])
    with pytest.raises(InputError, match="neither the levels"):
        lightgbm_regressor(OrdinalObjective([1, 2, 3, 4, 5]), RANKS, np.ones(len(X)))
    with pytest.raises(InputError, match="Regressor"):
        lightgbm.LGBMClassifier(objective=OrdinalObjective(), verbose=-1).fit(X, RANKS)
    with pytest.raises(InputError, match="one after another"):
        lightgbm.cv(
            {"objective": OrdinalObjective(), "verbose": -1}, lightgbm.Dataset(X, RANKS), 5, stratified=False
        )


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_stopping_by_lightgbms_own_metric_is_refused():
    objective = OrdinalObjective()

    def stopped(**options):
        model = lightgbm.LGBMRegressor(
            objective=objective, num_leaves=4, early_stopping_round=9, verbose=-1, **options
        )
        model.fit(
            X[TRAIN], RANKS[TRAIN], eval_set=[(X[VALID], RANKS[VALID])], eval_metric=objective.lightgbm_metric
        )
        return objective.predict_distribution(model, X[NEW])

    assert abs(stopped(metric="None").cdf[:, :-1] - TRUTH[NEW]).mean() < 0.02
    with pytest.raises(InputError, match='metric="None"'):
        stopped()
