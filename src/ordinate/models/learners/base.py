"""What the table learners share: raw frames in, a distribution out."""

from abc import abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from ordinate._utils.lazy import refuse_lazy
from ordinate.calibration import KappaCuts, OutOfFold
from ordinate.calibration.conformal import ScoreShares
from ordinate.calibration.cuts import is_kappa
from ordinate.calibration.out_of_fold import kappa_cuts, score_shares
from ordinate.core import Levels, OrdinalDistribution
from ordinate.core.checks import require_same_order
from ordinate.core.types import Features, Labels, Numbers
from ordinate.data import (
    Outcome,
    Splits,
    as_frame,
    group_codes,
    is_frame,
    is_table,
    named_frame,
    take_rows,
    time_numbers,
)
from ordinate.errors import InputError, LevelError, listing, warn
from ordinate.models.base import Schema
from ordinate.models.estimator import OrdinalEstimator
from ordinate.models.learners.digest import fit_digest
from ordinate.models.learners.encoding import TableEncoder
from ordinate.models.learners.examples import Examples, Validation, people_of
from ordinate.models.learners.importance import importances
from ordinate.models.learners.table import Fitted, Member, Table
from ordinate.models.learners.wide import WideEncoder, learn_encoder

MAX_LEVELS = 256
_MOST_SPARSE_ROWS = 5_000


class TableLearner(OrdinalEstimator):
    """A subclass supplies `_fit_table`."""

    encoder_: TableEncoder | WideEncoder
    member_: Member
    out_of_fold_: OutOfFold | None = None
    """None if no rows were held out, and in a model that was loaded from a file."""
    score_shares_: ScoreShares | None
    kappa_cuts_: KappaCuts | None
    # As a group splitter does, so that one `groups=` serves a search and its learner.
    __metadata_request__fit: ClassVar = {"groups": True, "time": True}

    def __init__(self, levels: Any, decode: Any, class_weight: Any, random_state: Any, verbose: bool) -> None:
        self.levels = levels
        self.decode = decode
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Features,
        y: Labels,
        sample_weight: Numbers | None = None,
        *,
        groups: Labels | None = None,
        time: Labels | None = None,
        X_val: Features | None = None,
        y_val: Labels | None = None,
        sample_weight_val: Numbers | None = None,
    ) -> Self:
        """Fit to an array or a raw frame.

        Held-out rows stop the training, weigh the members and calibrate the result. Say whom the model is for, and
        they are chosen to be like them.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (N, P)
            Columns may hold numbers, categories, dates, free text and missing values.
        y : labels of shape (N,), or probabilities of shape (N, K)
        sample_weight : array of shape (N,), optional
            A row of weight 0 is dropped.
        groups : labels of shape (N,), optional
            Each row's person or other group, if the model is for new ones. It does not become a feature.
        time : numbers or dates of shape (N,), optional
            Each row's time, if the model is for later ones. It does not become a feature.
        X_val, y_val, sample_weight_val : optional
            Held-out rows of your own, which are never trained on. They take the place of `groups` and `time`.

        Returns
        -------
        Self
            The fitted learner.
        """
        require_same_order(X, y, sample_weight, groups, time)
        raw = self._checked(X, reset=True)
        outcome = self._outcome(_length(raw), y, sample_weight)
        groups = outcome.for_entries(None if groups is None else group_codes(groups, _length(raw)))
        time = outcome.for_entries(None if time is None else time_numbers(time, _length(raw)))
        raw = raw if outcome.index is None else take_rows(raw, outcome.index)
        tables = self._learn_columns(raw, outcome.ranks)
        is_soft = outcome.index is not None and not np.diff(outcome.index).all()
        is_plain = groups is None and time is None and X_val is None and not is_soft
        if is_plain and (people := people_of(tables, outcome)):
            entries, outcome = people
            raw, tables = take_rows(raw, entries), [table[entries] for table in tables]
        examples = Examples.of(tables, outcome, groups, time)
        if X_val is None and (y_val is not None or sample_weight_val is not None):
            raise InputError("A validation set needs X_val and y_val.")
        validation = None if X_val is None else self._validation(X_val, y_val, sample_weight_val, examples)
        self.out_of_fold_ = held_out = self._fit_examples(raw, examples, validation)
        self.score_shares_ = score_shares(held_out) if held_out else None
        self.kappa_cuts_ = kappa_cuts(held_out) if held_out else None
        self._end_fit(outcome.scale)
        return self

    def predict_interval(self, X: Features, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Predict an interval of levels for each row, calibrated on the fit's own held-out predictions.

        Coverage is on average over rows like the held-out ones: new rows, new groups or later dates. It is close,
        and usually a little above; an exact guarantee takes `Calibrated`, and rows that the fit never saw.

        Parameters
        ----------
        X : table or array of shape (N, P)
        coverage : float
            The share of intervals that are to hold the true level.

        Returns
        -------
        low, high : ndarrays of shape (N,)
            The lowest and highest label of each interval.
        """
        distribution = self.predict_distribution(X)
        return _from_held_out(self.score_shares_).intervals(coverage, self.scale_).predict(distribution)

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        if not is_kappa(rule):
            return super()._labels(X, rule, **options)
        distribution = self._distribution(X, **options)
        return _from_held_out(self.kappa_cuts_).predict(distribution)

    def _end_fit(self, scale: Levels) -> None:
        if is_kappa(self.decode):
            _from_held_out(self.kappa_cuts_)
            self.scale_ = scale
        else:
            super()._end_fit(scale)

    def _folds(self, matrix: np.ndarray) -> int:
        return 4

    def _learn_columns(self, raw: Any, ranks: np.ndarray) -> list[Any]:
        """Gives the rows as tables of numbers: a dense one, and any sparse ones."""
        self.encoder_, tables = learn_encoder(raw, ranks)
        return tables

    def _importances(self, raw: Any, seed: int) -> np.ndarray:
        encoder = self.encoder_
        if sparse.issparse(raw):
            raw = raw[:: _length(raw) // _MOST_SPARSE_ROWS + 1]
        if isinstance(encoder, WideEncoder):
            first = raw[:1]
            found = encoder.by_column(
                importances(
                    lambda rows: self._member_pmf(rows, first[[0] * len(rows)]), encoder.encode(raw), seed
                ),
                raw,
            )
        else:
            table = raw.toarray() if sparse.issparse(raw) else raw
            found = importances(lambda rows: self._member_pmf(encoder.encode(rows), rows), table, seed)
        return found / (found.sum() or 1)

    def _with_digests(
        self, matrix: np.ndarray, examples: Examples, weight: np.ndarray, judged: Splits, seed: int
    ) -> np.ndarray:
        if not (bags := [examples.taken(bag) for bag in examples.tables[1:]]):
            return matrix
        splits = examples.covering(judged, seed, self._folds(matrix))
        digests, values = zip(*(fit_digest(bag, examples.ranks, weight, splits) for bag in bags), strict=True)
        self.encoder_ = replace(self.encoder_, digests=list(digests))
        return np.hstack([matrix, *values])

    def _validation(self, X: Any, y: Any, weight: Any, examples: Examples) -> Validation:
        if y is None or examples.groups is not None or examples.time is not None:
            raise InputError(
                "A validation set needs X_val and y_val, and takes the place of groups and time."
            )
        require_same_order(X, y, weight)
        raw, scale = self._checked(X, reset=False), examples.outcome.scale
        scale = scale.covering(y) if np.ndim(y) == 1 else scale
        return Validation.of(
            raw, Outcome.of(y, Levels(scale.labels), _length(raw), weight, least_levels=1), examples.outcome
        )

    def _fit_examples(self, raw: Any, examples: Examples, validation: Validation | None) -> OutOfFold | None:
        seed = int(check_random_state(self.random_state).randint(2**30))
        matrix, ranks = examples.taken(examples.tables[0]), examples.ranks
        weight = examples.weights(examples.outcome.reweighted(self.class_weight).weight)
        weight, refits = weight / weight.mean(), 0
        if validation is None:
            judged, kind = examples.folds(matrix, seed, self._folds(matrix))
            refits = 0 if examples.time is None else len(judged)
            matrix = self._with_digests(matrix, examples, weight, judged, seed)
        else:
            matrix = self._with_digests(matrix, examples, weight, [], seed)
            judged = [(np.arange(len(ranks)), len(ranks) + np.arange(len(validation.outcome.ranks)))]
            matrix = np.concatenate([matrix, self.encoder_.encode(validation.raw)])
            ranks = np.append(ranks, validation.outcome.ranks)
            weight = np.append(weight, validation.weights(examples.outcome, self.class_weight))
        table = Table(
            matrix,
            self.encoder_.is_categorical,
            ranks,
            weight,
            judged,
            refits,
            seed,
            self.verbose,
            len(ranks) - len(examples.ranks),
            lambda: examples.raw_rows(raw, validation),
        )
        self.member_, pmf, _ = self._fit_table(table)
        self.feature_importances_ = self._importances(
            take_rows(raw, examples.first) if len(examples.first) < _length(raw) else raw, seed
        )
        rows = np.concatenate([held_out for _, held_out in judged])
        if validation is not None:
            return validation.held_out(pmf[: len(rows)] if len(pmf) else self.member_.pmf(matrix[rows]))
        return examples.held_out(rows, pmf[: len(rows)], kind) if len(pmf) else None

    @property
    def schema_(self) -> Schema:
        if not hasattr(self, "feature_names_in_") or isinstance(self.encoder_, WideEncoder):
            return Schema(None, target=self.target_)
        kinds = ["category" if kind == "ordered" else kind for kind in self.encoder_.kinds]
        types = [known or kind for known, kind in zip(self.encoder_.categories, kinds, strict=True)]
        return Schema(dict(zip(self._column_names(), types, strict=True)), target=self.target_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _fit_table(self, table: Table) -> Fitted: ...

    def _distribution(self, X: Any) -> OrdinalDistribution:
        return OrdinalDistribution.unchecked(self._pmf(X), None, None).placed_on(self.scale_, self.observed_)

    def _pmf(self, X: Any) -> np.ndarray:
        """Of the observed levels."""
        return self._member_pmf(*self._encoded_and_raw(X))

    def _member_pmf(self, matrix: np.ndarray, raw: Any) -> np.ndarray:
        return self.member_.pmf(matrix)

    def _encoded(self, X: Any) -> np.ndarray:
        return self._encoded_and_raw(X)[0]

    def _encoded_and_raw(self, X: Any) -> tuple[np.ndarray, Any]:
        self._require_fitted()
        matrix = self.encoder_.encode(raw := self._checked(X, reset=False))
        if isinstance(self.encoder_, TableEncoder):
            self.encoder_.require_columns(raw, matrix, self._column_names())
        return matrix, raw

    def _checked(self, X: Any, reset: bool) -> Any:
        is_mixed = not reset and bool(set(getattr(self.encoder_, "kinds", ())) - {"number"})
        if is_mixed and not is_table(X):
            return named_frame(X, self._column_names())
        if isinstance(X, pd.Series):
            raise InputError(f"X must be a table, not one column. Write df[[{X.name!r}]].")
        X = self._features(X, reset, dtype=[np.float64, np.float32], accept_sparse="csr")
        if 0 in X.shape:
            raise InputError(f"X has shape {X.shape}; at least one row and one column are needed.")
        return as_frame(X) if is_frame(X) else X

    def _outcome(self, rows: int, y: Any, sample_weight: Any) -> Outcome:
        refuse_lazy(y, sample_weight)
        outcome = Outcome.of(self._begin_fit(y), self.levels, rows, sample_weight)
        size = len(outcome.observed)
        if size > MAX_LEVELS or size > max(20, len(outcome.ranks) / 2):
            raise LevelError(
                f"The target has {size:,} levels in {rows:,} rows, so it looks continuous. This learner takes at most "
                f"{MAX_LEVELS}, with several rows each. Bin it with ordinate.targets, or use OrdinalRegression."
            )
        if size < len(outcome.scale):
            empty = np.delete(outcome.scale.labels, outcome.observed)
            warn(f"No row has the level {listing(empty)}: it gets probability 0.")
        self.observed_ = outcome.observed
        return outcome


def _length(raw: Any) -> int:
    return raw.shape[0] if hasattr(raw, "shape") else len(raw)


def _from_held_out(part: Any) -> Any:
    if part is None:
        raise InputError(
            "This needs held-out predictions at several levels, which a model has not got if it was fitted without "
            "early stopping, on too few rows, or by version 0.1.0. Fit it again, if need be with X_val and y_val."
        )
    return part


def require_above(least: int, kind: Any = Integral, **options: Any) -> None:
    for name, value in options.items():
        if not (isinstance(value, kind) and least < value < np.inf):
            raise InputError(
                f"{name} must be a {'whole ' * (kind is Integral)}number above {least}; got {value!r}."
            )
