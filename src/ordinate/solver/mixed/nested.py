"""The precision of random effects whose groupings each lie inside the next. Its cost is linear in the groups.

Eliminating a group touches only the groups that hold it, so each level passes small matrices up to the next.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ordinate.solver.mixed.precision import Loadings, inverses


class NestedPrecision:
    """As `Precision`."""

    def __init__(self, loadings: Loadings, weight: np.ndarray, parents: list[np.ndarray]) -> None:
        """`parents` gives each group's group in the next grouping."""
        self.loadings, self.log_determinant, self._parents = loadings, 0.0, parents
        first, values = loadings.first, loadings.values
        outer = (values * weight[:, None])[:, :, None] * values[:, None]
        matrices = np.add.reduceat(outer, first.starts)
        self._summing = [sparse.csr_array((np.ones(len(own)), (own, np.arange(len(own))))) for own in parents]
        self.levels: list[tuple[np.ndarray, np.ndarray]] = []
        """For each grouping, its effects' covariances given the outer ones, and how far they give way to those."""
        for level, width in enumerate(loadings.widths):
            inverse, log_determinant = inverses(matrices[:, :width, :width] + np.eye(width))
            self.log_determinant += log_determinant
            self.levels.append((inverse, multipliers := inverse @ matrices[:, :width, width:]))
            matrices = self._passed_up(
                level, matrices[:, width:, width:] - matrices[:, width:, :width] @ multipliers
            )

    def solve(self, right: np.ndarray) -> np.ndarray:
        ends = np.cumsum([0, *(inverse[:, 0].size for inverse, _ in self.levels)])
        parts, carried = [], np.zeros((self.loadings.first.groups, sum(self.loadings.widths)))
        for level, ((inverse, multipliers), (start, stop)) in enumerate(
            zip(self.levels, pairwise(ends), strict=True)
        ):
            width = inverse.shape[1]
            own = right[start:stop].reshape(-1, width) + carried[:, :width]
            parts.append(np.einsum("gab,gb->ga", inverse, own))
            carried = self._passed_up(level, carried[:, width:] - np.einsum("gab,ga->gb", multipliers, own))
        chain = parts[-1]
        for level in reversed(range(len(self._parents))):
            above = chain[self._parents[level]]
            parts[level] -= np.einsum("gab,gb->ga", self.levels[level][1], above)
            chain = np.hstack([parts[level], above])
        return np.concatenate([part.ravel() for part in parts])

    def row_covariances(self) -> np.ndarray:
        covariances = self.levels[-1][0]
        for (inverse, multipliers), parents in zip(self.levels[-2::-1], self._parents[::-1], strict=True):
            cross = -multipliers @ (above := covariances[parents])
            covariances = np.block([[inverse - cross @ multipliers.mT, cross], [cross.mT, above]])
        return covariances[self.loadings.first.codes]

    def _passed_up(self, level: int, values: np.ndarray) -> Any:
        if level == len(self._summing):
            return None
        return (self._summing[level] @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
