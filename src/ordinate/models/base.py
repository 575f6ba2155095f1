"""The calls that every fitted model answers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self, TypedDict, Unpack

import numpy as np

from ordinate._utils.lazy import is_lazy
from ordinate.core import Levels, OrdinalDistribution
from ordinate.core.types import DecodeRule, Features, Numbers
from ordinate.data import Codebook


class Schema(NamedTuple):
    """The columns that a model was fitted to, for finding and reading them in a file."""

    inputs: dict[str, Any] | None
    """Each one's kind, or its known categories. None if they had no names."""
    required: tuple[str, ...] = ()
    """Those without which a row gets no prediction."""
    target: str | None = None
    weights: str | None = None


class PredictOptions(TypedDict, total=False):
    """The keywords that some models' predictions take."""

    offset: Numbers | None
    """(N,), added to the score of an `OrdinalRegression`. Needed if its fit had one."""
    marginal: bool
    """Whether a `MixedModel` averages over the random effects of known groups too."""


class Model(ABC):
    """A fitted model of any kind.

    A subclass supplies `scale_`, `schema_` and `_distribution`.

    Attributes
    ----------
    scale_ : Levels
        The ordered scale of the outcome.
    decode : "median", "mode", "mean", a quantile or a cost matrix
        The rule that `predict` uses by default.

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ ideology", ordinate.datasets.load_election_survey())
    >>> isinstance(model, Model), model.predict_proba({"ideology": [1, 7]}).shape
    (True, (2, 7))
    """

    scale_: Levels
    decode: Any = "median"
    codebook_: Codebook | None = None

    @property
    def levels_(self) -> np.ndarray:
        """The labels in rank order, (K,)."""
        return self.scale_.labels

    @property
    def classes_(self) -> np.ndarray:
        """The labels sorted, (K,), as scikit-learn's scorers assume."""
        return self.levels_[self._class_order()]

    @property
    @abstractmethod
    def schema_(self) -> Schema:
        """The columns that it was fitted to, as a `Schema`."""

    def predict_distribution(self, X: Features, **options: Unpack[PredictOptions]) -> OrdinalDistribution:
        """Predict each row's probability of each level, in rank order.

        Parameters
        ----------
        X : table or array of shape (N, P)
            A frame, a dict of columns or of one row's values, a list of dicts, or an array.
            A Dask collection gives a lazy result.
        **options
            `offset=` (N,) for an `OrdinalRegression`, which needs it if its fit had one. `marginal=True` for a
            `MixedModel`, to average over the random effects of known groups too.

        Returns
        -------
        OrdinalDistribution
            Its `pmf` is (N, K).
        """
        if not is_lazy(X):
            return self._distribution(self._numbered(X), **options)
        from ordinate.partitioned.predictions import lazy_distribution

        bare = self.without_training_rows()
        return lazy_distribution(bare.predict_distribution, self.levels_, X, {**options})

    def predict(
        self, X: Features, decode: DecodeRule | None = None, **options: Unpack[PredictOptions]
    ) -> np.ndarray:
        """Predict a label for each row.

        Parameters
        ----------
        X, **options
            As in `predict_distribution`.
        decode : "median", "mode", "mean", a quantile or a cost matrix, optional
            As in `OrdinalDistribution.decode`. By default, the model's own rule.

        Returns
        -------
        ndarray of shape (N,)
        """
        rule = self.decode if decode is None else decode
        if not is_lazy(X):
            return self._labels(self._numbered(X), rule, **options)
        from ordinate.partitioned.predictions import lazy_labels

        return lazy_labels(self.without_training_rows().predict, self.levels_, X, {**options, "decode": rule})

    def predict_proba(self, X: Features, **options: Unpack[PredictOptions]) -> np.ndarray:
        """Predict probabilities in the order of `classes_`, as scikit-learn expects.

        For rank order, use `predict_distribution`.

        Parameters
        ----------
        X, **options
            As in `predict_distribution`.

        Returns
        -------
        ndarray of shape (N, K)
        """
        return self.predict_distribution(X, **options).pmf[:, self._class_order()]

    def without_training_rows(self) -> Self:
        """Leave out the rows that the model was fitted to, as before sending it elsewhere.

        Returns
        -------
        Model
            The model itself, or a copy if it may hold rows. It predicts the same.
        """
        return self

    @abstractmethod
    def _distribution(self, *args: Any, **options: Any) -> OrdinalDistribution:
        """Takes the rows, and whichever of `PredictOptions` the subclass names."""

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        return self._distribution(X, **options).decode(rule)

    def _numbered(self, X: Any) -> Any:
        """A model that the command fitted takes ratings as numbers, and knows the words for them."""
        return self.codebook_.numbered(X) if self.codebook_ else X

    def _class_order(self) -> np.ndarray:
        labels = self.levels_
        is_mixed = labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1
        return np.argsort(labels.astype(str) if is_mixed else labels)
