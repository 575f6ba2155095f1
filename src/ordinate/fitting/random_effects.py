"""What a mixed model learned of its groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import category_codes
from ordinate.errors import InputError, listing


@dataclass(frozen=True)
class GroupTerms:
    """The random terms on one grouping, as the formula gives them."""

    variables: list[str]
    places: np.ndarray
    """Their k columns among those of all groupings."""
    names: list[str]
    free: np.ndarray
    """(k, k), lower triangular: which pairs of terms may correlate."""

    @property
    def name(self) -> str:
        return ":".join(self.variables)


@dataclass(frozen=True)
class GroupEffects(GroupTerms):
    labels: list[list[Any]]
    """For each variable, each group's value."""
    effects: np.ndarray
    """Conditional modes, (G, k)."""
    errors: np.ndarray
    """Given the estimates."""
    whole_errors: np.ndarray
    """With the uncertainty of the thresholds, slopes and variances."""

    @cached_property
    def _index(self) -> tuple[list[list[Any]], pd.MultiIndex]:
        """Each variable's distinct labels, and each group's places among them."""
        codes, distinct = zip(
            *(pd.factorize(pd.Index(values, dtype=object)) for values in self.labels), strict=True
        )
        return [list(labels) for labels in distinct], pd.MultiIndex.from_arrays(codes)

    def find(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's group, or -1 for a new or missing one."""
        if absent := [name for name in self.variables if name not in frame.columns]:
            raise InputError(
                f"The data has no column {absent[0]!r}. Add it, or pass marginal=True for new groups."
            )
        pairs = zip(self.variables, self._index[0], strict=True)
        codes = [category_codes(frame[name], labels, refuse_unseen=False) for name, labels in pairs]
        return self._index[1].get_indexer(pd.MultiIndex.from_arrays(codes))


@dataclass(frozen=True)
class RandomEffects:
    root: np.ndarray
    """R, such that R R' is the covariance of all random terms. Its entries end the fit's covariance."""
    groups: list[GroupEffects]
    points: int
    """The number of quadrature points; 1 is the Laplace approximation."""
    takes_laplace: bool
    """Whether some grouping has that approximation."""

    def named(self, name: str | None) -> GroupEffects:
        """One grouping; by default the first."""
        if found := [groups for groups in self.groups if name in (None, groups.name)]:
            return found[0]
        raise InputError(
            f"There is no factor {name!r}. They are {listing(groups.name for groups in self.groups)}."
        )

    def entries(self) -> set[tuple[frozenset[str], ...]]:
        """The variances and covariances that are estimated."""
        return {
            (frozenset(groups.variables), frozenset([groups.names[i], groups.names[j]]))
            for groups in self.groups
            for i, j in zip(*np.nonzero(groups.free), strict=True)
        }

    def mean_and_variance(self, columns: np.ndarray, frame: pd.DataFrame | None) -> np.ndarray:
        """The moments (2, N) of each row's random effect. A known group adds its modes, and a new one a variance."""
        moments = np.zeros((2, len(columns)))
        for groups in self.groups:
            own = columns[:, groups.places]
            found = np.full(len(columns), -1) if frame is None else groups.find(frame)
            moments[0] += np.where(found < 0, 0, (own * groups.effects[found]).sum(1))
            moments[1] += np.where(found < 0, ((own @ self.root[groups.places]) ** 2).sum(1), 0)
        return moments


def normal_rule(deviation: np.ndarray) -> list[tuple[float, float]]:
    """Nodes and weights for averaging a link's CDF over normal shifts. Unlike Gauss-Hermite's, they suit any variance."""
    step = 0.5 / np.clip(deviation.max(initial=0), 0.7, 100)
    nodes = np.arange(-np.ceil(7 / step), np.ceil(7 / step) + 1) * step
    weights = np.exp(-(nodes**2) / 2)
    return list(zip(nodes, weights / weights.sum(), strict=True))
