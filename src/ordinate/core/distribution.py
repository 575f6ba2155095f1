"""The object that every model ends in, and the rules that turn it into a level."""

import math
from collections.abc import Callable
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from ordinate.core.arrays import Array, along_levels, backend, is_tensor, levels_last, to_numpy, unflattened
from ordinate.core.checks import one_of, probability_rows
from ordinate.core.families import Family, get_family
from ordinate.core.families.base import sums_above
from ordinate.core.levels import Levels, is_numeric
from ordinate.core.types import DecodeRule, FamilyName, LevelOrder, LinkName, Numbers
from ordinate.errors import InputError, LevelError, listing

# In units of the dtype's rounding error. 0.7 + 0.1 + 0.1 falls short of 0.9, and must still reach it.
_TIE_TOLERANCE = 4


class BaseDistribution:
    """The named decoding rules, for distributions in memory and on partitions alike."""

    decode: Callable[..., Array]

    def median(self) -> Array:
        """The labels with the least expected absolute error.

        Returns
        -------
        labels of shape (N, ...)
        """
        return self.decode("median")

    def mode(self) -> Array:
        """The most likely labels.

        Returns
        -------
        labels of shape (N, ...)
        """
        return self.decode("mode")

    def mean(self) -> Array:
        """The labels with the least squared error: nearest to the mean of numeric levels, else to the mean rank.

        `expected_value` gives the mean itself.

        Returns
        -------
        labels of shape (N, ...)
        """
        return self.decode("mean")


class OrdinalDistribution(BaseDistribution):
    """Probabilities over an ordered scale, one distribution for each row.

    Tensors stay tensors, on their device and with their gradients. Only text labels, which a tensor cannot
    hold, come back as a NumPy array. A NumPy row that is all NaN stands for a row with no prediction, and
    decodes to NaN or None.

    Parameters
    ----------
    pmf : array or tensor of shape (N, K) or (N, K, d1, ...)
        Probabilities in rank order along axis 1. A vector of length K is one row.
    levels : sequence of K labels, optional
        Lowest first. The default is the ranks 0..K-1.

    Examples
    --------
    >>> dist = OrdinalDistribution([[0.4, 0.15, 0.05, 0.05, 0.35]], levels=list("ABCDE"))
    >>> dist.mode()[0], dist.median()[0], dist.mean()[0], dist.quantile(0.9)[0]
    ('A', 'B', 'C', 'E')
    >>> dist.expected_rank().round(2)
    array([1.8])
    """

    _pmf: Array
    _log_pmf: Array | None
    scale: Levels | None
    """The declared scale, or None if the levels are bare ranks."""

    def __init__(self, pmf: Numbers, levels: LevelOrder | None = None) -> None:
        rows = _as_rows("pmf", pmf, 2)
        if is_tensor(rows) or not np.isnan(rows[:, 0]).any():
            rows = probability_rows("pmf", rows)
        else:
            absent = np.isnan(rows).all(1)
            rows = np.where(absent[:, None], np.nan, probability_rows("pmf", rows, skip=absent))
        self._hold(rows, None, levels)

    def _hold(self, pmf: Array, log_pmf: Array | None, levels: Any) -> None:
        self._pmf, self._log_pmf = pmf, log_pmf
        # torch's compiler cannot trace the NumPy in Levels, so plain numbers are kept as they are.
        self._numbers = None
        is_compiling = is_tensor(pmf) and backend(pmf).is_compiling()
        if is_compiling and isinstance(levels, list | tuple | range) and len(levels) == pmf.shape[1]:
            self._numbers, levels = list(levels), None
        self.scale = levels if levels is None or isinstance(levels, Levels) else Levels(levels)
        if self.scale is not None and len(self.scale) != pmf.shape[1]:
            raise LevelError(
                f"There are {len(self.scale)} levels ({listing(self.scale.labels)}) "
                f"but {pmf.shape[1]} probabilities in each row."
            )

    @classmethod
    def unchecked(cls, pmf: Array, log_pmf: Array | None, levels: LevelOrder | None) -> OrdinalDistribution:
        """From probabilities that are valid by construction.

        Parameters
        ----------
        pmf : array or tensor of shape (N, K, ...)
        log_pmf : the same shape, or None
            The logarithm, where it is more exact than that of `pmf`.
        levels : sequence of K labels, or None

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)
        """
        distribution = object.__new__(cls)
        distribution._hold(pmf, log_pmf, levels)
        return distribution

    @classmethod
    def from_class_logits(cls, logits: Numbers, levels: LevelOrder | None = None) -> OrdinalDistribution:
        """The softmax of K logits or log-probabilities.

        Parameters
        ----------
        logits : array or tensor of shape (N, K, ...)
        levels : sequence of K labels, optional

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)
        """
        xp = backend(logits)
        log_pmf = xp.normalize_log(_as_rows("logits", logits, 2))
        return cls.unchecked(xp.exp(log_pmf), log_pmf, levels)

    @classmethod
    def from_logits(
        cls,
        logits: Numbers,
        family: FamilyName = "cumulative",
        link: LinkName = "logit",
        levels: LevelOrder | None = None,
    ) -> OrdinalDistribution:
        """The distribution that a family and link give to K-1 logits.

        Parameters
        ----------
        logits : array or tensor of shape (N, K-1, ...)
            Score less threshold. Cumulative logits that cross are sorted first.
        family : {"cumulative", "sequential", "adjacent"}
        link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
            The adjacent family takes only "logit".
        levels : sequence of K labels, optional

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)

        Examples
        --------
        >>> OrdinalDistribution.from_logits([[1.0, -1.0]]).pmf.round(3)
        array([[0.269, 0.462, 0.269]])
        """
        return cls.of_family(get_family(family, link), _as_rows("logits", logits, 1), levels)

    @classmethod
    def of_family(cls, model: Family, logits: Array, levels: LevelOrder | None = None) -> OrdinalDistribution:
        """As `from_logits`, for a family that is already built and logits that are already checked.

        Parameters
        ----------
        model : Family
        logits : float array or tensor of shape (N, K-1, ...)
        levels : sequence of K labels, optional

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)
        """
        xp = backend(logits)
        logits = xp.sort_descending(logits) if model.is_ordered else logits
        if not is_tensor(logits):
            return cls.unchecked(*model.probabilities(logits), levels)
        log_pmf = model.log_pmf(logits)
        return cls.unchecked(xp.exp(log_pmf), log_pmf, levels)

    @property
    def declared_levels(self) -> Levels | list[float] | None:
        """What to pass as `levels=` for another distribution on the same scale."""
        return self._numbers or self.scale

    @property
    def levels(self) -> np.ndarray:
        """The K labels, lowest first."""
        if self.scale is not None:
            return self.scale.labels
        return np.array(self._numbers or range(self._pmf.shape[1]))

    @property
    def pmf(self) -> Array:
        """P(Y = k), (N, K, ...)."""
        return self._pmf

    @property
    def log_pmf(self) -> Array:
        """log P(Y = k), (N, K, ...). From logits, it stays exact where `pmf` underflows."""
        return backend(self._pmf).log(self._pmf) if self._log_pmf is None else self._log_pmf

    @property
    def cdf(self) -> Array:
        """P(Y <= k), (N, K, ...). The last is exactly 1."""
        running = backend(self._pmf).cumsum(self._pmf)
        return running / running[:, -1:]

    @property
    def exceedance(self) -> Array:
        """P(Y > k) for the K-1 cuts, (N, K-1, ...)."""
        return backend(self._pmf).clip(sums_above(self._pmf), None, 1)

    def expected_rank(self) -> Array:
        """The mean rank: a number from 0 to K-1, not a label.

        Returns
        -------
        array or tensor of shape (N, ...)
        """
        return self._mean_of(backend(self._pmf).arange(self._pmf.shape[1], self._pmf))

    def expected_value(self) -> Array:
        """The mean in the labels' own units. The levels must be numbers.

        Returns
        -------
        array or tensor of shape (N, ...)

        Examples
        --------
        >>> OrdinalDistribution([[0.25, 0.25, 0.5]], levels=[0, 10, 100]).expected_value()
        array([52.5])
        """
        if self.scale is None and self._numbers is None:
            return self.expected_rank()
        if self._numbers is None and not is_numeric(self.levels):
            raise LevelError(
                f"The levels [{listing(self.levels)}] are not numbers, so they have no mean. Use expected_rank(), "
                "or give each level a value: OrdinalDistribution(dist.pmf, levels=values)."
            )
        return self._mean_of(backend(self._pmf).convert(self._numbers or self.levels.tolist(), self._pmf))

    def _mean_of(self, values: Array) -> Array:
        return (self._pmf * along_levels(values, self._pmf)).sum(1)

    def quantile(self, q: float) -> Array:
        """The lowest labels whose CDF reaches `q`.

        Parameters
        ----------
        q : float
            From 0 to 1.

        Returns
        -------
        labels of shape (N, ...)
        """
        return self.label(self._quantile_ranks(q))

    def least_cost(self, cost: Numbers) -> Array:
        """The labels with the least expected cost.

        Parameters
        ----------
        cost : array of shape (K, K)
            `cost[true, predicted]`, in rank order.

        Returns
        -------
        labels of shape (N, ...)
        """
        return self.label(self._least_cost_ranks(cost))

    def decode(self, rule: DecodeRule = "median") -> Array:
        """One label for each row, by a rule. Ties go to the lower level.

        Parameters
        ----------
        rule : {"median", "mode", "mean"}, float or array of shape (K, K)
            A number is a quantile, and a matrix is `cost[true, predicted]`.

        Returns
        -------
        labels of shape (N, ...)
        """
        return self.label(self.ranks(rule))

    def ranks(self, rule: DecodeRule = "median") -> Array:
        """As `decode`, but ranks 0..K-1 in place of labels. A row with no prediction gets rank 0.

        Parameters
        ----------
        rule : str, float or array
            As for `decode`.

        Returns
        -------
        array or tensor of shape (N, ...)
        """
        if isinstance(rule, Real | float):
            return self._quantile_ranks(float(rule))
        if not isinstance(rule, str):
            return self._least_cost_ranks(rule)
        if one_of("The decoding rule", rule, ("median", "mode", "mean")) == "median":
            return self._quantile_ranks(0.5)
        xp = backend(self._pmf)
        if rule == "mode":
            return xp.clip(self._pmf, None, xp.largest(self._pmf) * (1 - self._slack())).argmax(1)
        numbers = self._numbers or (
            self.scale.labels.tolist() if self.scale and is_numeric(self.scale.labels) else []
        )
        if (
            numbers
            and not isinstance(numbers[0], str)
            and len({high - low for low, high in pairwise(numbers)}) > 1
        ):
            values = along_levels(xp.convert(numbers, self._pmf), self._pmf)
            distances = abs(values - self.expected_value()[:, None])
            tie = self._slack() * max(map(abs, numbers))
            return xp.clip(-distances, None, xp.largest(-distances) - tie).argmax(1)
        halves = xp.arange(self._pmf.shape[1] - 1, self._pmf) + 0.5
        return (self.expected_rank()[:, None] > along_levels(halves, self._pmf) * (1 + self._slack())).sum(1)

    def _slack(self) -> float:
        return _TIE_TOLERANCE * float(backend(self._pmf).finfo(self._pmf.dtype).eps)

    def _quantile_ranks(self, q: float) -> Array:
        if not 0 <= q <= 1:
            raise InputError(f"A quantile must be between 0 and 1; got {q}.")
        if q == 1:
            return (sums_above(self._pmf) > 0).sum(1)
        return (backend(self._pmf).cumsum(self._pmf[:, :-1]) <= q * (1 - self._slack())).sum(1)

    def _least_cost_ranks(self, cost: Any) -> Array:
        xp, size = backend(self._pmf), self._pmf.shape[1]
        cost = xp.convert(cost if is_tensor(self._pmf) else to_numpy(cost), self._pmf)
        if tuple(cost.shape) != (size, size) or not xp.holds(abs(cost) < math.inf, "costs must be finite"):
            raise InputError(
                f"cost[true, predicted] must be finite and {size} x {size}; got shape {tuple(cost.shape)}."
            )
        return xp.mix_levels(self._pmf, cost).argmin(1)

    def label(self, ranks: Array) -> Array:
        """The labels of one rank for each row; NaN or None for a row with no prediction.

        Parameters
        ----------
        ranks : array or tensor of shape (N, ...)

        Returns
        -------
        labels of shape (N, ...)
        """
        xp = backend(self._pmf)
        absent = xp.isnan(self._pmf.sum(1))
        if not is_tensor(ranks):
            labels = self.levels.take(ranks, mode="clip")
            blank: Any = np.nan if is_numeric(labels) else None
            return np.where(absent, blank, labels) if absent.any() else labels
        if not xp.holds(~absent, "cannot decode NaN probabilities"):
            raise InputError("Some probabilities are NaN, so they have no level. Check the model's output.")
        if self.scale is None:
            return ranks if self._numbers is None else xp.look_up(self._numbers, ranks)
        if is_numeric(self.levels):
            return xp.look_up(self.levels.tolist(), ranks)
        return self.levels[to_numpy(ranks)]

    def placed_on(self, scale: Levels, ranks: np.ndarray) -> OrdinalDistribution:
        """These NumPy rows (N, K) on a scale that may have more levels, which get probability 0.

        Parameters
        ----------
        scale : Levels
        ranks : ndarray of shape (K,)
            The rising ranks of this distribution's columns on `scale`.

        Returns
        -------
        OrdinalDistribution of shape (N, len(scale))
        """
        if len(scale) == self._pmf.shape[1]:
            return self.unchecked(self._pmf, self._log_pmf, scale)

        def widened(values: np.ndarray, fill: float) -> np.ndarray:
            wide = np.where(np.isnan(values[:, :1]), np.nan, np.full(len(scale), fill, values.dtype))
            wide[:, ranks] = values
            return wide

        log_pmf = None if self._log_pmf is None else widened(self._log_pmf, -np.inf)
        return self.unchecked(widened(self._pmf, 0), log_pmf, scale)

    def numpy(self) -> OrdinalDistribution:
        """The same distribution over NumPy arrays.

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)
        """
        return self._mapped(to_numpy)

    def flattened(self) -> OrdinalDistribution:
        """The same distribution as a NumPy table, with a row for each pixel or token.

        Returns
        -------
        OrdinalDistribution of shape (M, K)
        """
        return self._mapped(lambda values: levels_last(to_numpy(values)))

    def shaped_like(self, other: OrdinalDistribution) -> OrdinalDistribution:
        """The inverse of `other.flattened()`.

        Parameters
        ----------
        other : OrdinalDistribution

        Returns
        -------
        OrdinalDistribution
            With the rows of `other`, (N, K, ...), and as tensors if it holds them.
        """
        return self._mapped(lambda values: unflattened(values, other.pmf))

    def _mapped(self, rearrange: Callable[[Array], Array]) -> OrdinalDistribution:
        log_pmf = None if self._log_pmf is None else rearrange(self._log_pmf)
        return self.unchecked(rearrange(self._pmf), log_pmf, self.declared_levels)

    def __len__(self) -> int:
        return len(self._pmf)

    def __getitem__(self, rows: int | slice | Numbers) -> OrdinalDistribution:
        """Some of the rows, by index, slice or mask."""
        if isinstance(rows, tuple):
            raise InputError("A distribution is indexed by rows alone. Index `.pmf` to choose levels.")
        index: Any = rows
        if getattr(index, "ndim", None) == 0 or isinstance(index, int):
            index = [int(index)]
        return self._mapped(lambda values: values[index])

    def __repr__(self) -> str:
        return f"OrdinalDistribution(shape={tuple(self._pmf.shape)}, levels=[{listing(self.levels)}])"


def _as_rows(name: str, values: Any, least_columns: int) -> Array:
    array = backend(values).as_float(values)
    if array.ndim == 1 and least_columns > 1:
        array = array[None]
    if array.ndim < 2 or array.shape[1] < least_columns:
        columns = "K" if least_columns > 1 else "K-1"
        raise InputError(f"{name} must have shape (N, {columns}, ...), K >= 2; got {tuple(array.shape)}.")
    return array
