"""The location, dispersion and random-effect designs of a model, and the matrices that they make of a frame."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinate.core.dummies import WithCodes, columns_of, to_dense
from ordinate.data import non_finite_error
from ordinate.formula.design import Design, Settled
from ordinate.formula.parsed import Terms
from ordinate.formula.terms import Term, is_offset


@dataclass(frozen=True)
class ColumnNames:
    features: list[str]
    nominal: list[str]
    dispersion: list[str]

    @property
    def widths(self) -> tuple[int, int, int]:
        return len(self.nominal), len(self.features), len(self.dispersion)

    def in_order(self) -> list[str]:
        return [*self.nominal, *self.features, *(f"scale: {name}" for name in self.dispersion)]


class Matrices(NamedTuple):
    features: Any
    offset: np.ndarray | None = None
    nominal: np.ndarray | None = None
    dispersion: np.ndarray | None = None
    random: np.ndarray | None = None

    def dense(self) -> Matrices:
        return self._replace(features=to_dense(self.features))

    def rows(self, rows: slice | np.ndarray) -> Matrices:
        return Matrices._make(None if part is None else part[rows] for part in self)


@dataclass(frozen=True)
class Predictor:
    """The right-hand side of a model, as learned from the training rows.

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
        cls, terms: Terms, frame: pd.DataFrame, rows: int, settled: Settled | None = None
    ) -> tuple[Predictor, Matrices]:
        """From a frame that holds, or with `settled` stands for, this many rows."""
        nominal = sorted(terms.nominal, key=len)
        if any(len(term) > 1 for term in nominal):
            design = Design.learn(nominal, frame, rows, settled)[0]
            margins = [term for term in terms.location if any(design.spans(whole, term) for whole in nominal)]
            nominal = sorted([*margins, *nominal], key=len)
        by_cut, known = set(map(frozenset, nominal)), set(map(frozenset, terms.location))
        location = sorted(
            [*terms.location, *(term for term in terms.nominal if frozenset(term) not in known)], key=len
        )
        places = [place for place, term in enumerate(location) if frozenset(term) in by_cut]
        parts: list[tuple[Any, dict[str, Any]]] = [
            (location, {"leading": places, "is_compact": settled is None}),
            (terms.dispersion, {}),
        ]
        parts += [(term.terms, {"has_intercept": term.intercept}) for term in terms.random]
        designs, matrices = zip(
            *(Design.learn(part, frame, rows, settled, **coding) for part, coding in parts), strict=True
        )
        for design, matrix in zip(designs[1:], matrices[1:], strict=True):
            require_finite(matrix, design.names)
        if settled and settled.moments:
            origins = round_origins(*settled.moments(designs[1]))
        else:
            origins = round_origins(matrices[1].mean(0), matrices[1].std(0))
        # In (b || g), an effect for every value of b leaves nothing for a separate intercept.
        pairs = zip(terms.random, designs[2:], strict=True)
        spanned = {
            term.groups
            for term, design in pairs
            if not term.intercept and any(design.spans(own, ()) for own in term.terms)
        }
        intercepts = [
            term.intercept and (bool(term.terms) or term.groups not in spanned) for term in terms.random
        ]
        predictor = cls(designs[0], places, designs[1], origins, list(designs[2:]), intercepts)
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
        pairs = zip(self.dispersion.names, self.dispersion_origins, strict=True)
        dispersion = [f"{name} {-origin:+.12g}" if origin else name for name, origin in pairs]
        return ColumnNames(self._names_with("features"), self._names_with("nominal"), dispersion)

    def matrices(self, frame: pd.DataFrame, is_checked: bool = True) -> Matrices:
        """For rows with nothing missing."""
        return self.split(*self.design_matrices(frame, is_checked))

    def design_matrices(self, frame: pd.DataFrame, is_checked: bool = True) -> list[Any]:
        """One for each design. Rows for the solver need no check that they are finite, as it makes its own."""
        parts: list[Any] = [
            self.location.compact_matrix(frame),
            *(design.matrix(frame) for design in self.designs()[1:]),
        ]
        if is_checked:
            for design, matrix in zip(self.designs(), parts, strict=True):
                require_finite(matrix, design.names)
        return parts

    def column_groups(self) -> list[tuple[Term, str, np.ndarray]]:
        """Each term, its role ("features", "nominal" or "dispersion"), and its columns' places in that matrix."""
        groups, used = [], Counter[str]()
        for design, roles in ((self.location, self.roles()), (self.dispersion, repeat("dispersion"))):
            for term, role, names in zip(design.terms, roles, design.columns, strict=False):
                if role != "offset":
                    groups.append((term, role, used[role] + np.arange(len(names))))
                    used[role] += len(names)
        return groups

    def _names_with(self, role: str) -> list[str]:
        """Those of the location design's columns that have this role."""
        pairs = zip(self.roles(), self.location.columns, strict=True)
        return [name for own, names in pairs if own == role for name in names]

    def split(self, location: Any, dispersion: np.ndarray, *random: np.ndarray) -> Matrices:
        """Sorts the designs' columns by their part in the model."""
        roles = np.repeat(np.array(self.roles(), object), list(map(len, self.location.columns)))
        features, offsets, nominal = (
            columns_of(location, roles == role) for role in ("features", "offset", "nominal")
        )
        require_finite(offsets := to_dense(offsets), self._names_with("offset"))
        pairs = zip(random, self.random_intercepts, strict=True)
        joined = [np.c_[np.ones((len(part), int(ones))), part] for part, ones in pairs]
        return Matrices(
            features if isinstance(features, WithCodes) else to_dense(features),
            offsets.sum(1) if offsets.shape[1] else None,
            to_dense(nominal).astype(np.float64, copy=False) if nominal.shape[1] else None,
            dispersion - self.dispersion_origins if dispersion.shape[1] else None,
            np.hstack(joined) if joined else None,
        )


def round_origins(centre: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """For columns far from 0, a round number near the mean; else 0."""
    with np.errstate(all="ignore"):
        unit = 10 ** np.floor(np.log10(deviation))
        return np.where((abs(centre) > 30 * deviation) & (deviation > 0), np.round(centre / unit) * unit, 0.0)


def require_finite(matrix: Any, names: list[str]) -> None:
    if isinstance(matrix, WithCodes):
        matrix, names = matrix.others, names[: matrix.start] + names[matrix.dummies.stop :]
        matrix = matrix if isinstance(matrix, np.ndarray) else abs(matrix).max(0).toarray()[None]
    if not (finite := np.isfinite(matrix).all(0)).all():
        raise non_finite_error(compress(names, ~finite))
