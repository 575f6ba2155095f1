"""The ensemble's further members and its time budget."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from tables import simulate

import ordinate
from ordinate import InputError, ModelFileError, OrdinalEnsemble, OrdinateWarning


@pytest.mark.parametrize("is_validated", [False, True])
def test_a_member_that_knows_the_rule_takes_the_weight(is_validated, tmp_path):
    X = pd.DataFrame({"code": np.random.default_rng(0).integers(10**6, size=600), "kind": list("ab") * 300})
    y = X.code % 3
    remainder = make_column_transformer((FunctionTransformer(lambda code: code % 3), ["code"]))
    members = {"rule": make_pipeline(remainder, DecisionTreeClassifier()), "near": KNeighborsClassifier(1)}
    options = {"X_val": X[300:400], "y_val": y[300:400]} if is_validated else {}
    model = OrdinalEnsemble(members=members, random_state=0).fit(X[:300], y[:300], **options)
    assert model.weights_["rule"] > 0.95
    assert model.scores_["near"] > 0.3
    assert model.score(X[400:], y[400:]) == 1
    with pytest.raises(ModelFileError, match="members of your own"):
        ordinate.save(model, tmp_path / "model.ord")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": [LinearSVC()]}, "predict_proba"),
        ({"members": {"linear": KNeighborsClassifier()}}, "already a member"),
        ({"time_budget": 0}, "time_budget"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        OrdinalEnsemble(**options).fit(*simulate(60))


def test_with_no_time_it_is_the_linear_member():
    X, y = simulate(300)
    with pytest.warns(OrdinateWarning, match="no room for"):
        model = OrdinalEnsemble(time_budget=1e-6, members=[KNeighborsClassifier()]).fit(X, y)
    assert model.weights_.to_dict() == {"linear": 1}


@pytest.mark.filterwarnings("ignore:The time budget")
def test_members_stop_when_their_time_is_up(monkeypatch):
    """On a clock that moves one tick each time that it is read."""
    ticks = iter(range(10**9))
    for module in ("table", "trees", "forest", "blend", "ensemble"):
        monkeypatch.setattr(f"ordinate.models.learners.{module}.monotonic", lambda: next(ticks))
    X, y = simulate(600)
    model = OrdinalEnsemble(time_budget=200, random_state=0).fit(X, y)
    assert next(ticks) <= 200
    assert len(model.weights_) == 5
    assert model.scores_["blend"] < 1.02 * model.scores_["linear"]
