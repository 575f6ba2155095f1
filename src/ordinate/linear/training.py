"""The rows that a model was fitted to, for the analyses that go back to them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ordinate.linear.rows import Rows
from ordinate.linear.settings import Settings
from ordinate.linear.solver import Solution, solve


@dataclass(frozen=True)
class Training:
    frame: pd.DataFrame
    rows: Rows
    solution: Solution

    def refit(self, settings: Settings, **matrices: np.ndarray | None) -> Solution:
        """The same rows with other features, nominal or dispersion columns."""
        parts = {
            role: matrices.get(role, getattr(self.rows, role))
            for role in ("nominal", "features", "dispersion")
        }
        nominal, features, dispersion = (0 if part is None else part.shape[1] for part in parts.values())
        parts = {
            role: part if role == "features" or (part is not None and part.size) else None
            for role, part in parts.items()
        }
        return solve(replace(self.rows, **parts), settings, (nominal, features, dispersion))
