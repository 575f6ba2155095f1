"""Scorers under scikit-learn's metadata routing."""

import numpy as np
import pytest
import sklearn
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from tables import D

from ordinate import OrdinalRegression, metrics


def test_weights_are_routed_as_to_scikit_learns_own_scorers():
    def best_score(scoring):
        model = OrdinalRegression().set_fit_request(sample_weight=True)
        search = GridSearchCV(model, {"alpha": [0.01]}, scoring=scoring)
        return search.fit(D[["x", "z"]], D.y, sample_weight=np.exp(D.z)).best_score_

    with sklearn.config_context(enable_metadata_routing=True):
        for wanted in (True, False):
            ours, theirs = (
                make("accuracy").set_score_request(sample_weight=wanted)
                for make in (metrics.scorer, get_scorer)
            )
            assert best_score(ours) == pytest.approx(best_score(theirs))
        with pytest.raises(UnsetMetadataPassedError):
            best_score(metrics.scorer("accuracy"))
