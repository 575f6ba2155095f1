"""A scikit-learn classifier of the user's own."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def seeded(classifier: Any, rng: np.random.RandomState) -> Any:
    """An unfitted copy, with a seed wherever it has none."""
    unseeded = [
        key
        for key, value in classifier.get_params().items()
        if key.endswith("random_state") and value is None
    ]
    return clone(classifier).set_params(**{key: rng.randint(2**30) for key in unseeded})


def weight_option(classifier: Any) -> str | None:
    """The keyword by which its `fit` takes weights, if any."""
    if isinstance(classifier, Pipeline):
        return (last := weight_option(classifier[-1])) and f"{classifier.steps[-1][0]}__{last}"
    return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else None
