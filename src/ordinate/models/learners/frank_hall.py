"""Any binary classifier, made ordinal."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from ordinate._utils import extras
from ordinate._utils.progress import progress
from ordinate.calibration import OutOfFold
from ordinate.core import pmf_of_exceedance
from ordinate.core.types import ClassWeight, DecodeRule, LevelOrder, Seed
from ordinate.data import as_frame, as_numbers, is_all_numbers, is_frame, take_rows
from ordinate.errors import InputError
from ordinate.models.base import Schema
from ordinate.models.learners.base import TableLearner
from ordinate.models.learners.classifiers import seeded, weight_option
from ordinate.models.learners.cuts import CUT_PARAMETERS, fit_cuts
from ordinate.models.learners.dense import DenseEncoder
from ordinate.models.learners.examples import Examples, Validation
from ordinate.models.learners.table import Fitted, Table, with_every_level

_ENOUGH_HELD_OUT = 1_000


class FrankHall(TableLearner):
    """K-1 binary classifiers, one for each question "above k?".

    Their answers are sorted where they disagree, so the probabilities are always valid.

    Parameters
    ----------
    estimator : classifier with `predict_proba`, optional
        By default, bagged LightGBM boosters. A Pipeline gets X as it is, and so does any classifier if X is
        complete numbers in training; otherwise X is first standardised, filled in and one-hot encoded.
    levels, decode, class_weight, verbose
        As in `OrdinalBoosting`.
    random_state : int or RandomState, optional
        Also seeds the classifier, wherever its own `random_state` is None.

    References
    ----------
    Frank and Hall (2001). A simple approach to ordinal classification. European Conference on Machine Learning.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = np.arange(1, 13)[:, None], [0, 0, 1, 0, 1, 2, 0, 1, 2, 1, 2, 2]
    >>> FrankHall(LogisticRegression()).fit(X, y).predict([[2], [6], [11]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        levels: LevelOrder | None = None,
        decode: DecodeRule = "median",
        class_weight: ClassWeight | None = None,
        random_state: Seed | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        super().__init__(levels, decode, class_weight, random_state, verbose)

    def _checked(self, X: Any, reset: bool) -> Any:
        if self.estimator is None:
            return super()._checked(X, reset)
        if reset:
            if not hasattr(self.estimator, "predict_proba"):
                raise InputError(
                    f"{self.estimator!r} has no predict_proba. Wrap it in CalibratedClassifierCV."
                )
            self._is_encoded = not isinstance(self.estimator, Pipeline) and not _is_plain(
                self._passable(X, reset)
            )
        return super()._checked(X, reset) if self._is_encoded else self._passable(X, reset)

    def _learn_columns(self, raw: Any, ranks: np.ndarray) -> list[Any]:
        if self.estimator is None or self._is_encoded:
            return super()._learn_columns(raw, ranks)
        # Only to find copies and neighbours. A Pipeline may take what no table holds, and then none are found.
        self.__dict__.pop("encoder_", None)
        if sparse.issparse(raw):
            return [np.zeros((raw.shape[0], 1)), sparse.csr_array(raw)]
        with suppress(InputError):
            frame = as_frame(raw) if is_frame(raw) else pd.DataFrame(raw) if np.ndim(raw) < 3 else None
            if frame is not None:
                return [as_numbers(frame)]
        return [np.arange(len(raw))[:, None]]

    def _fit_examples(self, raw: Any, examples: Examples, validation: Validation | None) -> OutOfFold | None:
        if self.estimator is None:
            return super()._fit_examples(raw, examples, validation)
        outcome, rng = examples.outcome.reweighted(self.class_weight), check_random_state(self.random_state)
        if self._is_encoded:
            weights = examples.weights(outcome.weight)
            matrix = self._with_digests(
                examples.taken(examples.tables[0]), examples, weights / weights.mean(), [], 0
            )
            self._dense = DenseEncoder.learn(
                matrix := matrix[examples.of_entry], self.encoder_.is_categorical
            )
            raw = self._dense.encode(matrix)
        self.estimators_ = self._classifiers(raw, outcome.ranks, outcome.weight, rng)
        self.__dict__.pop("feature_importances_", None)
        if validation is not None:
            inputs = (
                self._dense.encode(self.encoder_.encode(validation.raw))
                if self._is_encoded
                else validation.raw
            )
            return validation.held_out(_pmf_of(self.estimators_, inputs))
        splits, kind = examples.folds(
            matrix := examples.taken(examples.tables[0]), rng.randint(2**30), self._folds(matrix)
        )
        rows, pmfs = np.zeros(0, np.intp), []
        # A classifier may refuse a part of the rows that it took whole, as one with few rows of a rare level.
        with suppress(ValueError, IndexError), warnings.catch_warnings(action="ignore"):
            for train, held_out in splits[::-1]:
                if len(rows) < _ENOUGH_HELD_OUT:
                    own = with_every_level(np.flatnonzero(np.isin(examples.of_entry, train)), outcome.ranks)
                    weight = None if outcome.weight is None else outcome.weight[own]
                    fitted = self._classifiers(take_rows(raw, own), outcome.ranks[own], weight, rng)
                    pmfs.append(_pmf_of(fitted, take_rows(raw, examples.first[held_out])))
                    rows = np.append(rows, held_out)
        return examples.held_out(rows, np.concatenate(pmfs), kind) if pmfs else None

    def _classifiers(self, X: Any, ranks: np.ndarray, weight: np.ndarray | None, rng: Any) -> list[Any]:
        if (option := weight_option(self.estimator)) is None and weight is not None:
            raise InputError(
                f"{type(self.estimator).__name__} takes no sample_weight, so it cannot fit weighted or soft rows."
            )
        options, classifiers = {} if weight is None else {str(option): weight}, []
        with progress("classifiers", cuts := len(self.observed_) - 1, self.verbose, "cut") as bar:
            for cut in range(cuts):
                classifiers.append(seeded(self.estimator, rng).fit(X, (ranks > cut).astype(int), **options))
                bar.update()
        return classifiers

    @property
    def schema_(self) -> Schema:
        """The columns that it was fitted to. Their kinds are unknown where your own classifier reads them."""
        if hasattr(self, "encoder_") or not hasattr(self, "feature_names_in_"):
            return super().schema_
        return Schema(dict.fromkeys(self._column_names()), target=self.target_)

    def _pmf(self, X: Any) -> np.ndarray:
        if self.estimator is None:
            return super()._pmf(X)
        self._require_fitted()
        return _pmf_of(
            self.estimators_,
            self._dense.encode(self._encoded(X)) if self._is_encoded else self._passable(X, reset=False),
        )

    def _fit_table(self, table: Table) -> Fitted:
        extras.require("FrankHall with no estimator", "lightgbm")
        return fit_cuts(table, CUT_PARAMETERS)

    def _passable(self, X: Any, reset: bool) -> Any:
        is_pipeline = isinstance(self.estimator, Pipeline)
        return self._features(X, reset, skip_check_array=is_pipeline, accept_sparse="csr")


def _is_plain(X: Any) -> bool:
    if is_frame(X):
        return is_all_numbers(X) and bool(np.isfinite(as_frame(X).to_numpy(float, na_value=np.nan)).all())
    return sparse.issparse(X) or bool(np.isfinite(X).all())


def _pmf_of(classifiers: list[Any], X: Any) -> np.ndarray:
    return pmf_of_exceedance(np.array([each.predict_proba(X)[:, 1] for each in classifiers], np.float64).T)
