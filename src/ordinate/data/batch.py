"""Rows as a fit takes them, whether they are all of the data or one partition of it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ordinate.errors import InputError, listing, warn


@dataclass(frozen=True)
class Omissions:
    """The rows that were left out, and why. They add up over partitions."""

    incomplete: int = 0
    weightless: int = 0
    lacking: Counter[str] = field(default_factory=Counter)
    """How many values each column lacked, if any."""

    def __add__(self, other: Omissions) -> Omissions:
        lacking = self.lacking + other.lacking
        return Omissions(self.incomplete + other.incomplete, self.weightless + other.weightless, lacking)

    def announce(self, used: int) -> None:
        """Warns of missing values, and refuses if no row is left."""
        if not used and self.weightless:
            raise InputError("The weights are all zero. At least two rows must have weight.")
        if not used and self.incomplete:
            raise InputError(
                f"Every row has a missing value. Leave out the emptiest columns: {self._costliest()}."
            )
        if not used:
            raise InputError("The data has no rows.")
        if self.incomplete:
            rows = used + self.incomplete + self.weightless
            where = f" in {listing(self.lacking)}."
            if self.incomplete > rows / 10 and len(self.lacking) > 1:
                where = f". The columns that cost the most: {self._costliest()}."
            warn(f"{self.incomplete:,} of {rows:,} rows are left out for missing values{where}")

    def _costliest(self) -> str:
        return ", ".join(f"{name!r} ({count:,})" for name, count in self.lacking.most_common(5))


@dataclass(frozen=True)
class Batch:
    features: Any
    """A frame of raw variables with nothing missing, or a matrix of numbers."""
    labels: Any
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    cluster: Any = None
    omissions: Omissions = field(default_factory=Omissions)

    def __len__(self) -> int:
        return self.features.shape[0]

    def without_weightless(self) -> Batch:
        if self.weight is None or (kept := self.weight > 0).all():
            return self
        if self.weight.min() < 0:
            raise InputError(f"The weights must not be negative; one is {self.weight.min():g}.")
        parts = (self.weight, self.offset, self.cluster)
        weight, offset, cluster = (None if part is None else part[kept] for part in parts)
        omissions = self.omissions + Omissions(weightless=int((~kept).sum()))
        return Batch(self.features[kept], self.labels[kept], weight, offset, cluster, omissions)
