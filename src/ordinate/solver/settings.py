"""The choices that define a linear model."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from ordinate.core import Family, get_family, one_of
from ordinate.errors import InputError
from ordinate.solver.penalties import ElasticNet, Penalty
from ordinate.solver.problem import STRUCTURES


@dataclass(frozen=True)
class Settings:
    """The family, link, thresholds and penalty, checked once for the formula, the estimator and the command alike."""

    family_name: str = "cumulative"
    link_name: str = "logit"
    thresholds: str = "flexible"
    alpha: Any = 0.0
    """A number, or "cv" until one has been chosen."""
    l1_ratio: float = 0.0

    def __post_init__(self) -> None:
        get_family(self.family_name, self.link_name)
        one_of("thresholds", self.thresholds, STRUCTURES)
        if not (self.is_undecided or (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf)):
            raise InputError(f"alpha must be a finite number, 0 or more, or 'cv'; got {self.alpha!r}.")
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be from 0 (ridge) to 1 (lasso); got {self.l1_ratio!r}.")

    @property
    def is_undecided(self) -> bool:
        return isinstance(self.alpha, str) and self.alpha == "cv"

    @cached_property
    def family(self) -> Family:
        return get_family(self.family_name, self.link_name)

    @property
    def penalty(self) -> Penalty:
        return ElasticNet(self.alpha, self.l1_ratio) if self.alpha else Penalty()
