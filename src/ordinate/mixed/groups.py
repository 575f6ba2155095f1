"""What a mixed model learned of one grouping's groups."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class GroupEffects:
    variables: list[str]
    names: list[str]
    """Of the random terms, k."""
    places: np.ndarray
    """Their columns among those of all groupings."""
    free: np.ndarray
    """(k, k), lower triangular: which pairs of terms may correlate."""
    labels: list[list[Any]]
    """For each variable, each group's value."""
    effects: np.ndarray
    """Conditional modes, (G, k)."""
    errors: np.ndarray

    @property
    def name(self) -> str:
        return ":".join(self.variables)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([pd.Index(values, dtype=object) for values in self.labels])

    def find(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's group, or -1 for a new or missing one."""
        return self._index.get_indexer(
            pd.MultiIndex.from_arrays([frame[name].astype(object) for name in self.variables])
        )
