"""Any binary classifier, made ordinal."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ordinate._utils import extras
from ordinate._utils.progress import progress
from ordinate.core import pmf_of_exceedance
from ordinate.core.types import ClassWeight, DecodeRule, Features, Labels, LevelOrder, Numbers, Seed
from ordinate.data import as_frame, is_all_numbers, is_frame
from ordinate.errors import InputError
from ordinate.models.base import Schema
from ordinate.models.learners.base import TableLearner
from ordinate.models.learners.cuts import CUT_PARAMETERS, fit_cuts
from ordinate.models.learners.encoding import DenseEncoder, TableEncoder
from ordinate.models.learners.table import Member, Table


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

    def fit(self, X: Features, y: Labels, sample_weight: Numbers | None = None) -> Self:
        """Fit one classifier for each cut.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (N, P)
            Sparse only for a classifier of your own.
        y : labels (N,), or rows of probabilities (N, K)
        sample_weight : numbers (N,), optional
        """
        if self.estimator is None:
            return super().fit(X, y, sample_weight)
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.estimator!r} has no predict_proba. Wrap it in CalibratedClassifierCV.")
        X, outcome = self._learnable(self._passable(X, reset=True), y, sample_weight)
        self._dense: DenseEncoder | None = None
        if not isinstance(self.estimator, Pipeline) and not _is_plain(X):
            self.encoder_ = TableEncoder.learn(checked := self._checked(X, reset=True))
            matrix = self.encoder_.encode(checked)
            self._dense = DenseEncoder.learn(matrix, self.encoder_.is_categorical)
            X = self._dense.encode(matrix)
        options = {} if outcome.weight is None else {_weight_option(self.estimator): outcome.weight}
        rng, self.estimators_ = check_random_state(self.random_state), []
        given, cuts = self.estimator.get_params(), len(outcome.observed) - 1
        unseeded = [key for key in given if key.endswith("random_state") and given[key] is None]
        with progress("classifiers", cuts, self.verbose, "cut") as bar:
            for cut in range(cuts):
                classifier = clone(self.estimator).set_params(**{key: rng.randint(2**30) for key in unseeded})
                self.estimators_.append(classifier.fit(X, (outcome.ranks > cut).astype(int), **options))
                bar.update()
        self._end_fit(outcome.scale)
        return self

    @property
    def schema_(self) -> Schema:
        """The columns that it was fitted to. Their kinds are unknown where your own classifier reads them."""
        if hasattr(self, "encoder_") or not hasattr(self, "feature_names_in_"):
            return super().schema_
        return Schema(dict.fromkeys(self._column_names()), target=self.target_)

    def _pmf(self, X: Any) -> np.ndarray:
        if self.estimator is None:
            return super()._pmf(X)
        check_is_fitted(self)
        X = self._passable(X, reset=False) if self._dense is None else self._dense.encode(self._encoded(X))
        above = np.array([classifier.predict_proba(X)[:, 1] for classifier in self.estimators_], np.float64).T
        return pmf_of_exceedance(above)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.estimator is not None
        return tags

    def _fit_table(self, table: Table) -> Member:
        extras.require("FrankHall with no estimator", "lightgbm")
        return fit_cuts(table, CUT_PARAMETERS).member

    def _passable(self, X: Any, reset: bool) -> Any:
        is_pipeline = isinstance(self.estimator, Pipeline)
        return self._features(X, reset, skip_check_array=is_pipeline, accept_sparse="csr")


def _is_plain(X: Any) -> bool:
    if is_frame(X):
        return is_all_numbers(X) and bool(np.isfinite(as_frame(X).to_numpy(float, na_value=np.nan)).all())
    return sparse.issparse(X) or bool(np.isfinite(X).all())


def _weight_option(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{_weight_option(estimator[-1])}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so it cannot fit weighted or soft rows."
        )
    return "sample_weight"
