"""A scikit-learn classifier of the user's own."""

from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ordinate.data import take_rows
from ordinate.errors import InputError
from ordinate.models.learners.dense import DenseEncoder
from ordinate.models.learners.table import Deadline, Fitted, Table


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


@dataclass(frozen=True)
class ClassifierMember:
    classifier: Any
    encoder: DenseEncoder | None
    """None for a Pipeline, which gets the rows as the user gave them."""
    size: int

    def pmf(self, inputs: Any) -> np.ndarray:
        return _pmf(self.classifier, self.encoder.encode(inputs) if self.encoder else inputs, self.size)


def fit_classifier(classifier: Any, table: Table, deadline: Deadline) -> Fitted | None:
    """Judged on the splits, and then fitted once to all rows. None if its first fit shows that time would run out."""
    is_raw, rng = isinstance(classifier, Pipeline), np.random.RandomState(table.seed)
    inputs, option = table.raw() if is_raw and table.raw else table.dense, weight_option(classifier)

    def fitted(rows: np.ndarray) -> Any:
        options = {option: table.weight[rows]} if option and np.ptp(table.weight) else {}
        return seeded(classifier, rng).fit(take_rows(inputs, rows), table.ranks[rows], **options)

    pmfs, began = [], monotonic()
    for train, held_out in table.splits[: len(table.judged)]:
        pmfs.append(_pmf(model := fitted(train), take_rows(inputs, held_out), table.size))
        if len(pmfs) == 1 and (monotonic() - began) * len(table.judged) > deadline.left:
            return None
    model = model if len(train) == len(table.training) else fitted(table.training)
    return Fitted(
        ClassifierMember(model, None if is_raw else table.dense_encoder, table.size), np.concatenate(pmfs)
    )


def _pmf(classifier: Any, inputs: Any, size: int) -> np.ndarray:
    pmf = np.asarray(classifier.predict_proba(inputs), np.float64)
    if pmf.shape[1] != size or not np.isfinite(pmf).all():
        raise InputError(f"{classifier!r} did not give a probability for each of the {size} levels.")
    return pmf / pmf.sum(1, keepdims=True)
