"""The data of a mixed model: its rows, and the group that each row has in each grouping."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ordinate.solver.likelihood import Likelihood
from ordinate.solver.margins import Margins
from ordinate.solver.rows import Rows


@dataclass(frozen=True)
class Grouping:
    """One way to divide the rows into groups, such as by clinic, with all the random terms that vary over them."""

    codes: np.ndarray
    """Each row's group, from 0."""
    columns: np.ndarray
    """(N, k), rescaled so that roots near 1 are a fair start."""
    free: np.ndarray
    """(k, k): the entries of the lower-triangular root that are parameters."""

    @cached_property
    def groups(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def starts(self) -> np.ndarray:
        """Each group's first row, if the rows are sorted by group."""
        return np.searchsorted(self.codes, np.arange(self.groups))

    @property
    def width(self) -> int:
        return len(self.free)

    @property
    def size(self) -> int:
        """How many random effects it has."""
        return self.groups * self.width


def parents_of(groupings: list[Grouping]) -> list[np.ndarray] | None:
    """If each grouping lies inside the next, each of its groups' group there."""
    found = []
    for inner, outer in pairwise(groupings):
        (parents := np.empty(inner.groups, np.intp))[inner.codes] = outer.codes
        if (parents[inner.codes] != outer.codes).any():
            return None
        found.append(parents)
    return found


@dataclass(frozen=True)
class Grouped:
    """Rows sorted by the first grouping, which is the innermost or has the most random effects. Their features are already centred.

    The parameters follow the likelihood's layout, and then come each grouping's free entries.
    """

    likelihood: Likelihood
    rows: Rows
    groupings: list[Grouping]

    @cached_property
    def parents(self) -> list[np.ndarray] | None:
        return parents_of(self.groupings)

    @cached_property
    def places(self) -> np.ndarray:
        """Of each row's random effects among them all, (N, k), column-major."""
        starts = accumulate((grouping.size for grouping in self.groupings), initial=0)
        pairs = zip(starts, self.groupings, strict=False)
        return np.array(
            [start + each.codes * each.width + own for start, each in pairs for own in range(each.width)]
        ).T

    @property
    def crossed_effects(self) -> int:
        """How many effects a decomposition would have to take as one dense matrix."""
        return sum(grouping.size for grouping in self.groupings[1:]) * (self.parents is None)

    def margins(self, parameters: np.ndarray, span: slice | None = None) -> Margins:
        """Those of all the rows or of some, before the random effects."""
        rows = self.rows if span is None else self.rows[span]
        return self.likelihood.at(parameters[: len(self.likelihood.layout)], rows)

    def log_stretch(self, parameters: np.ndarray) -> np.ndarray:
        """The solver centres the scale columns, which divides the whole score by the exponential of this."""
        layout = self.likelihood.layout
        return self.likelihood.origins.dispersion @ parameters[layout.slopes.stop : len(layout)]

    def lift(self, parameters: np.ndarray, least: float) -> np.ndarray:
        """The change that moves the roots' diagonals off 0, where the gradient vanishes even if more is better."""
        diagonal = [np.eye(grouping.width, dtype=bool)[grouping.free] for grouping in self.groupings]
        is_diagonal = np.concatenate([np.zeros(len(self.likelihood.layout), bool), *diagonal])
        return np.where(is_diagonal & (abs(parameters) < least), least - parameters, 0)

    def roots_at(self, parameters: np.ndarray) -> list[np.ndarray]:
        return self.roots(parameters[len(self.likelihood.layout) :])

    def roots(self, entries: np.ndarray) -> list[np.ndarray]:
        roots, start = [np.zeros(grouping.free.shape) for grouping in self.groupings], 0
        for root, grouping in zip(roots, self.groupings, strict=True):
            root[grouping.free] = entries[start : (start := start + grouping.free.sum())]
        return roots


@dataclass(frozen=True)
class Optimum:
    parameters: np.ndarray
    loss: float
    hessian: np.ndarray
    steps: int
    converged: bool
    points: int = 1
    integrated: int = 0
    """How many of the groupings quadrature took."""
