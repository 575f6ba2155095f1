"""The three designs of a formula model, and the matrices that they make of a frame."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinate.frames import require_columns
from ordinate.linear.design import Design, Settled
from ordinate.linear.estimates import ColumnNames, non_finite_error
from ordinate.linear.rows import Rows
from ordinate.linear.terms import Term, is_offset


class Matrices(NamedTuple):
    features: np.ndarray
    offset: np.ndarray | None
    nominal: np.ndarray | None
    dispersion: np.ndarray | None
    random: np.ndarray | None

    def with_outcome(
        self, ranks: np.ndarray, size: int, weight: np.ndarray | None, cluster: np.ndarray | None
    ) -> Rows:
        return Rows(self.features, ranks, size, weight, self.offset, self.nominal, self.dispersion, cluster)

    def rows(self, rows: slice) -> Matrices:
        return Matrices(self.features[rows], *(None if part is None else part[rows] for part in self[1:]))


@dataclass
class Predictor:
    """The right-hand side of a model.

    Nominal terms share a design with the location terms, so that both get the contrasts of one formula.
    """

    location: Design
    nominal_terms: list[int]
    """Which of the location design's terms have a slope for each cut."""
    dispersion: Design
    dispersion_origins: np.ndarray
    """Slopes are reported where the dispersion columns are 0, so one far from 0, like a year, is measured from nearby."""
    random: list[Design]
    random_intercepts: list[bool]

    @classmethod
    def learn(
        cls,
        terms: Any,
        nominal: Any,
        dispersion: Any,
        random: Any,
        frame: pd.DataFrame,
        settled: Settled | None = None,
    ) -> tuple[Predictor, Matrices]:
        by_cut = {frozenset(term) for term in nominal}
        known = {frozenset(term) for term in terms}
        terms = sorted([*terms, *(term for term in nominal if frozenset(term) not in known)], key=len)
        parts = [terms, dispersion, *(term.terms for term in random)]
        designs, matrices = zip(*(Design.learn(part, frame, settled) for part in parts), strict=True)
        for design, matrix in zip(designs[2:], matrices[2:], strict=True):
            require_finite(matrix, design.names)
        origins = np.zeros(matrices[1].shape[1]) if settled else _round_origins(matrices[1])
        places = [place for place, term in enumerate(terms) if frozenset(term) in by_cut]
        predictor = cls(
            designs[0], places, designs[1], origins, list(designs[2:]), [term.intercept for term in random]
        )
        return predictor, predictor.split(*matrices)

    @property
    def kinds(self) -> dict[str, str]:
        """The raw variables: "number", "date" or "category"."""
        return {name: kind for design in self.designs() for name, kind in design.kinds.items()}

    @property
    def categories(self) -> dict[str, list[Any]]:
        return {name: found for design in self.designs() for name, found in design.categories.items()}

    def designs(self) -> list[Design]:
        """In the order that `split` takes their matrices."""
        return [self.location, self.dispersion, *self.random]

    def roles(self) -> list[str]:
        """ "features", "offset" or "nominal", for each of the location design's terms."""
        return [
            "offset" if is_offset(term) else "nominal" if place in self.nominal_terms else "features"
            for place, term in enumerate(self.location.terms)
        ]

    def column_names(self) -> ColumnNames:
        names, roles = np.array(self.location.names, dtype=object), self._column_roles()
        pairs = zip(self.dispersion.names, self.dispersion_origins, strict=True)
        dispersion = [f"{name} {-origin:+.12g}" if origin else name for name, origin in pairs]
        return ColumnNames(
            names[roles == "features"].tolist(), names[roles == "nominal"].tolist(), dispersion
        )

    def complete_rows(self, frame: pd.DataFrame) -> np.ndarray:
        return complete_rows(frame, list(self.kinds))

    def matrices(self, frame: pd.DataFrame) -> Matrices:
        """For rows with nothing missing."""
        return self.split(*self.design_matrices(frame))

    def design_matrices(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """One for each design, checked to be finite."""
        parts = [design.matrix(frame) for design in self.designs()]
        for design, matrix in zip(self.designs(), parts, strict=True):
            require_finite(matrix, design.names)
        return parts

    def column_groups(self) -> list[tuple[Term, str, np.ndarray]]:
        """Each term, its role ("features", "nominal" or "dispersion"), and its columns' places in that matrix."""
        groups, used = [], dict.fromkeys(("features", "nominal", "dispersion", "offset"), 0)
        for design, roles in (
            (self.location, self.roles()),
            (self.dispersion, ["dispersion"] * len(self.dispersion.terms)),
        ):
            for term, role, names in zip(design.terms, roles, design.columns, strict=True):
                groups.append((term, role, np.arange(used[role], used[role] + len(names))))
                used[role] += len(names)
        return [group for group in groups if group[1] != "offset"]

    def _column_roles(self) -> np.ndarray:
        return np.repeat(
            np.array(self.roles(), dtype=object), [len(names) for names in self.location.columns]
        )

    def split(self, location: np.ndarray, dispersion: np.ndarray, *random: np.ndarray) -> Matrices:
        roles = self._column_roles()
        features, offsets, nominal = (
            location if (roles == role).all() else location.T[roles == role].T
            for role in ("features", "offset", "nominal")
        )
        require_finite(offsets, np.array(self.location.names)[roles == "offset"].tolist())
        pairs = zip(random, self.random_intercepts, strict=True)
        joined = (
            np.hstack([np.c_[np.ones((len(part), int(ones))), part] for part, ones in pairs])
            if random
            else None
        )
        offset = offsets.sum(1) if offsets.shape[1] else None
        return Matrices(
            features,
            offset,
            nominal.astype(np.float64, copy=False) if nominal.shape[1] else None,
            dispersion - self.dispersion_origins if dispersion.shape[1] else None,
            joined,
        )


def _round_origins(columns: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        centre, deviation = columns.mean(0), columns.std(0)
        unit = 10 ** np.floor(np.log10(deviation))
        return np.where((abs(centre) > 30 * deviation) & (deviation > 0), np.round(centre / unit) * unit, 0.0)


def complete_rows(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    require_columns(frame, names)
    missing = np.zeros(len(frame), dtype=bool)
    for name in names:
        missing |= pd.isna(frame[name].array)
    return ~missing


def require_finite(matrix: np.ndarray, names: list[str]) -> None:
    if not (finite := np.isfinite(matrix).all(0)).all():
        raise non_finite_error([name for name, is_finite in zip(names, finite, strict=True) if not is_finite])
