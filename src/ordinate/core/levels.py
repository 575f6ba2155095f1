"""The ordered scale: between a user's labels and the ranks 0..K-1."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from ordinate._utils.lazy import refuse_lazy
from ordinate.core.arrays import to_numpy
from ordinate.core.types import Features, Labels, LevelOrder, Numbers
from ordinate.errors import LevelError, listing

IGNORED = -100
"""The rank of padding, as in PyTorch."""


class Levels:
    """An ordered scale of at least two distinct labels, lowest first.

    Parameters
    ----------
    labels : sequence of K labels, or Levels
        Lowest first. They are kept in `labels`, an array (K,).
    inferred : bool
        True if the scale is only the numbers that some data held, so that other data may hold more.

    Examples
    --------
    >>> levels = Levels(["low", "medium", "high"])
    >>> levels.encode(["high", "low"])
    array([2, 0])
    >>> levels.decode([1])
    array(['medium'], dtype=object)
    """

    def __init__(self, labels: LevelOrder, *, inferred: bool = False) -> None:
        if isinstance(labels, Levels):
            inferred, labels = labels.inferred, labels.labels
        if isinstance(labels, str | set | frozenset | Mapping) or not isinstance(labels, Iterable):
            raise LevelError(
                f"levels must list the labels in order, such as ['low', 'high'] or range(5); got {labels!r}."
            )
        self.labels: np.ndarray = label_array(labels).copy()
        self.inferred: bool = inferred
        if self.labels.ndim != 1 or is_missing(self.labels).any():
            raise LevelError(f"levels must be a flat list with no missing value; got {self.labels.tolist()}.")
        if len(self.labels) < 2:
            raise LevelError(
                f"A scale needs at least 2 levels; got one class or none: [{listing(self.labels)}]."
            )
        if not inferred and len(set(self.labels.tolist())) < len(self.labels):
            raise LevelError(f"levels must name each label once; got {listing(self.labels)}.")

    @classmethod
    def of(cls, y: Labels, levels: LevelOrder | None = None) -> Levels:
        """The scale of `y`: `levels`, else the order of a Categorical or Enum, else numeric order.

        Parameters
        ----------
        y : labels of shape (N, ...)
        levels : sequence of K labels, optional

        Returns
        -------
        Levels

        Raises
        ------
        LevelError
            If the labels are text with no declared order.
        """
        if levels is None:
            levels = carried_order(y)
        if levels is not None:
            return cls(levels)
        return cls(distinct(numeric_labels(y)), inferred=True)

    def encode(self, y: Labels) -> np.ndarray:
        """The rank of each label.

        Parameters
        ----------
        y : labels of shape (N, ...)
            A single column counts as a vector.

        Returns
        -------
        ndarray of shape (N, ...)

        Raises
        ------
        LevelError
            If a label is missing or is not on the scale.
        """
        coded = _category_codes(y)
        if coded is not None and (ranks := np.append(self.find(coded[0]), -1)[coded[1]]).min(initial=0) >= 0:
            return ranks
        values = label_array(y)
        ranks = self.find(values)
        if ranks.min(initial=0) < 0:
            raise LevelError(self._describe_strangers(values[ranks < 0]))
        return ranks

    def encode_padded(self, y: Labels) -> np.ndarray:
        """As `encode`, but padding keeps the rank -100.

        Parameters
        ----------
        y : labels of shape (N, ...)

        Returns
        -------
        ndarray of shape (N, ...)
        """
        values = label_array(y)
        if not (is_ignored := self.ignores(values)).any():
            return self.encode(y)
        ranks = np.full(values.shape, IGNORED)
        ranks[~is_ignored] = self.encode(values[~is_ignored])
        return ranks

    def ignores(self, values: np.ndarray) -> np.ndarray:
        """Where labels are the padding -100. On a scale that reaches that far down, none is.

        Parameters
        ----------
        values : ndarray of labels

        Returns
        -------
        ndarray of bool, in the shape of `values`
        """
        reaches_down = is_numeric(self.labels) and self.labels.min() <= (-1 if self.inferred else IGNORED)
        return values == IGNORED if is_numeric(values) and not reaches_down else np.zeros(values.shape, bool)

    def decode(self, ranks: Numbers) -> np.ndarray:
        """The label of each rank.

        Parameters
        ----------
        ranks : whole numbers from 0 to K-1, of shape (N, ...)

        Returns
        -------
        ndarray of shape (N, ...)
        """
        return self.labels[Levels(range(len(self))).encode(ranks)]

    def columns_in_order(self, table: Features) -> np.ndarray:
        """A table with a column for each level, with the columns in rank order.

        Parameters
        ----------
        table : frame or array of shape (N, K, ...)
            Headings that are this scale's text labels give the order, as `crosstab` sorts them alphabetically.

        Returns
        -------
        ndarray of shape (N, K, ...)
        """
        headings = label_array(list(getattr(table, "columns", ())))
        if not is_numeric(headings) and sorted(ranks := self.find(headings)) == list(range(len(self))):
            return to_numpy(table)[:, np.argsort(ranks)]
        return to_numpy(table)

    def covering(self, y: Labels) -> Levels:
        """This scale, joined by the numbers in `y` if it was inferred: a test fold may hold a new level.

        Parameters
        ----------
        y : labels of shape (N, ...)

        Returns
        -------
        Levels
        """
        if not self.inferred or not is_numeric(label_array(y)):
            return self
        seen = distinct(numeric_labels(y))
        return Levels(np.union1d(self.labels, seen[self.find(seen) < 0]), inferred=True)

    def find(self, values: np.ndarray) -> np.ndarray:
        """Like `encode` on an array of labels, but -1 marks a value that is not on the scale.

        Parameters
        ----------
        values : ndarray of labels

        Returns
        -------
        ndarray of ranks, in the shape of `values`
        """
        labels = self.labels
        if not (is_numeric(values) and is_numeric(labels)):
            rank_of = {label: rank for rank, label in enumerate(labels.tolist())}
            found = map(rank_of.get, values.ravel().tolist(), repeat(-1))
            return np.fromiter(found, np.intp, values.size).reshape(values.shape)
        if values.dtype.kind == labels.dtype.kind == "i" and values.size:
            low, high = int(min(values.min(), labels.min())), int(max(values.max(), labels.max()))
            if high - low <= values.size:
                table = np.full(high - low + 1, -1)
                table[labels.astype(np.intp) - low] = np.arange(len(labels))
                return table.take(values.astype(np.intp, copy=False) - low if low else values)
        if values.dtype.kind == labels.dtype.kind == "f" and values.dtype != labels.dtype:
            # 0.1 in float32 and 0.1 in float64 are one label.
            narrower = min(values.dtype, labels.dtype)
            values, labels = values.astype(narrower), labels.astype(narrower)
        order = np.argsort(labels)
        ranks = order.take(np.searchsorted(labels[order], values), mode="clip")
        return np.where(labels[ranks] == values, ranks, -1)

    def _describe_strangers(self, values: np.ndarray) -> str:
        refuse_missing(values)
        strangers = list(dict.fromkeys(values.tolist()))
        message = f"The labels {listing(strangers)} are not among the levels [{listing(self.labels)}]. "
        if is_numeric(values) and not is_numeric(self.labels):
            return message + (
                "The labels are numbers, but the levels are text. "
                "scikit-learn's cross_val_predict, Voting, Stacking and Bagging replace text labels with "
                "alphabetical codes: give those tools ranks, from Levels(levels).encode(y), and no levels=."
            )
        if strangers == [len(self)] and self.labels.tolist() == list(range(len(self))):
            return message + f"If the labels run 1..{len(self)}, pass levels=range(1, {len(self) + 1})."
        return message + "Correct the labels, or list every level in levels=."

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels.tolist())

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Levels) and self.labels.tolist() == other.labels.tolist()

    def __repr__(self) -> str:
        return f"Levels([{listing(self.labels)}])"


def label_array(y: Any) -> np.ndarray:
    """Labels as a numeric array if all are numbers, else as objects. A single column becomes a vector."""
    values = to_numpy(y if hasattr(y, "__len__") or not isinstance(y, Iterable) else list(y))
    if values.dtype.kind in "US":
        # From the original, because NumPy turns the numbers and NaNs of a mixed list into text.
        values = np.array(y if isinstance(y, list | tuple) else values, dtype=object)
    elif values.dtype == object and all(isinstance(value, Real | np.bool_) for value in values.flat):
        values = np.array(values.tolist())
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def numeric_labels(y: Any) -> np.ndarray:
    """Labels that order themselves; anything else is refused."""
    values = label_array(y)
    if not is_numeric(values):
        refuse_missing(values)
        found = listing(dict.fromkeys(values.ravel().tolist()))
        raise LevelError(
            f"The labels {found} have no known order. Declare it, lowest first, by rearranging "
            f"levels=[{found}], or use an ordered pandas Categorical or a polars Enum."
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        refuse_missing(values)
        raise LevelError("The labels hold infinity. Give each level a finite label.")
    return values


def distinct(values: np.ndarray) -> np.ndarray:
    """The sorted distinct numbers; counting beats sorting for the usual small integers."""
    if values.dtype.kind == "i" and values.size and 0 <= values.min() <= values.max() <= values.size:
        return np.flatnonzero(np.bincount(values.ravel())).astype(values.dtype)
    return np.unique(values)


def carried_order(y: Any) -> list[Any] | None:
    """The levels of an ordered pandas Categorical or a polars Enum."""
    dtype: Any = getattr(_column(y), "dtype", None)
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        return list(dtype.categories)
    return None


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf"


def is_missing(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values != values
    # pandas' NA cannot be compared, and pandas must not be imported here.
    missing = (v is None or type(v).__name__ == "NAType" or v != v for v in values.flat)
    return np.fromiter(missing, bool, values.size).reshape(values.shape)


def refuse_missing(values: np.ndarray) -> None:
    if count := is_missing(values).sum():
        raise LevelError(f"{count} of the labels are missing (NaN or None). Leave those rows out.")


def _column(y: Any) -> Any:
    """The only column of a pandas or polars frame; anything else as it is."""
    refuse_lazy(y)
    return y[y.columns[0]] if hasattr(y, "columns") and len(y.columns) == 1 else y


def _category_codes(y: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Categories and codes (-1 for missing), where a column holds them already."""
    y = _column(y)
    kind = type(getattr(y, "dtype", None)).__name__
    if kind == "CategoricalDtype":
        return label_array(y.dtype.categories), getattr(y, "array", y).codes
    if kind == "Enum":
        return label_array(list(y.dtype.categories)), y.to_physical().cast(int).fill_null(-1).to_numpy()
    return None
