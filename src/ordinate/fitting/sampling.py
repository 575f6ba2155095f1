"""How a survey's sample was drawn. Rows that the fit leaves out are still part of that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import Batch, complete_rows, numbers, require_columns
from ordinate.errors import InputError, listing
from ordinate.formula import ParsedFormula
from ordinate.solver import StandardErrors
from ordinate.solver.survey_errors import Replicated, Stratified


@dataclass(frozen=True)
class Sampling:
    """The names of the design's columns."""

    strata: str | None = None
    population_size: str | None = None
    subpopulation: str | None = None
    replicate_weights: tuple[str, ...] = ()
    replicate_scale: Any = None

    def columns(self) -> list[str]:
        names = [self.strata, self.population_size, self.subpopulation, *self.replicate_weights]
        if odd := [name for name in names if name is not None and not isinstance(name, str)]:
            raise InputError(f"A survey design takes the names of columns; got {type(odd[0]).__name__}.")
        return [name for name in names if name is not None]

    def refuse_partitions(self) -> None:
        if self.columns():
            raise InputError("A survey design cannot run on partitions. Fit it in memory.")

    def applied(
        self, formula: ParsedFormula, frame: pd.DataFrame, is_plain: bool
    ) -> tuple[Batch, StandardErrors]:
        """The rows to fit, with a cluster for each sampling unit, and the errors that they get."""
        if formula.frequency_weights:
            raise InputError(
                "A survey design takes sampling_weights, not frequency_weights. Repeat the counted rows first."
            )
        require_columns(frame, [*self.columns(), *formula.columns()])
        is_inside = self._inside(frame)
        batch, weight = formula.batch(frame[is_inside]), np.ones(len(frame))
        if formula.weights:
            weight = numbers(frame[formula.weights])
        is_used = is_inside & formula.complete(frame) & (weight > 0)
        if not is_used.any():
            return batch, StandardErrors()
        if self.replicate_weights:
            return replace(batch, cluster=np.arange(len(batch))), self._replicated(
                formula, frame, weight, is_used, is_plain
            )
        if self.replicate_scale is not None:
            raise InputError("replicate_scale is for replicate_weights. Give those, or leave it out.")
        # Units are nested in strata, so each stratum may number its own from 1.
        is_sampled = complete_rows(frame, list(filter(None, [formula.cluster])))
        stratum, labels = pd.factorize(frame[self.strata] if self.strata else np.zeros(len(frame)))
        if (stratum < 0)[is_used].any():
            raise InputError(
                f"Some rows have no stratum in {self.strata!r}. Fill it in, or leave those rows out."
            )
        is_sampled &= stratum >= 0
        within = pd.factorize(frame[formula.cluster])[0] if formula.cluster else np.arange(len(frame))
        unit = within * len(labels) + stratum
        units = np.bincount(np.unique(unit[is_sampled]) % len(labels), minlength=len(labels)).clip(1)
        codes, used = pd.factorize(unit[is_used])
        fractions = self._fractions(frame[is_sampled], stratum[is_sampled], units)
        if not formula.weights and np.ptp(fractions[used % len(labels)]) > 1e-9:
            raise InputError(
                "The strata were sampled at different rates, so the rows need weights. Give sampling_weights: "
                "each stratum's population size over its number of sampled units."
            )
        if lonely := [
            labels[at] for at in np.unique(used % len(labels)) if units[at] == 1 and fractions[at] < 1
        ]:
            raise InputError(
                f"The strata {listing(lonely)} have one sampling unit each, which shows no variance. Merge each with a similar "
                "stratum. If the rows are part of a larger sample, give all of it, with subpopulation=."
            )
        return replace(batch, cluster=codes), Stratified(
            len(np.unique(used % len(labels))),
            is_plain,
            used % len(labels),
            units,
            fractions,
            self.subpopulation,
        )

    def _inside(self, frame: pd.DataFrame) -> np.ndarray:
        if self.subpopulation is None:
            return np.ones(len(frame), bool)
        if not (flags := frame[self.subpopulation]).dropna().isin([0, 1]).all():
            raise InputError(
                f"The subpopulation {self.subpopulation!r} must be True or False in each row. Compute such a column."
            )
        return flags.isin([1]).to_numpy(bool)

    def _fractions(self, frame: pd.DataFrame, stratum: np.ndarray, units: np.ndarray) -> np.ndarray:
        """From each stratum's number of units in the population, or if none is above 1, the share that was sampled."""
        if self.population_size is None:
            return np.zeros(len(units))
        given, sizes = numbers(frame[self.population_size]), np.full(len(units), np.inf)
        sizes[stratum] = given
        if not (np.isclose(sizes[stratum], given) & (given > 0)).all():
            raise InputError(
                f"{self.population_size!r} must be one positive number for each stratum: how many sampling units it has in all."
            )
        fractions = np.where(np.isfinite(sizes), sizes, 0) if given.max() <= 1 else units / sizes
        if fractions.max() > 1:
            raise InputError(
                f"{self.population_size!r} is below the number of units sampled. Give each stratum's number in the population."
            )
        return fractions

    def _replicated(
        self,
        formula: ParsedFormula,
        frame: pd.DataFrame,
        weight: np.ndarray,
        is_used: np.ndarray,
        is_plain: bool,
    ) -> Replicated:
        if formula.cluster or self.strata or self.population_size:
            raise InputError(
                "Replicate weights hold the whole design. Leave out cluster, strata and population_size."
            )
        if not formula.sampling_weights or len(self.replicate_weights) < 2:
            raise InputError(
                "replicate_weights names two or more columns, and needs the full weights as sampling_weights."
            )
        is_sampled = weight > 0
        multipliers = (
            np.column_stack([numbers(frame[name]) for name in self.replicate_weights])[is_sampled]
            / weight[is_sampled, None]
        )
        if not np.isfinite(multipliers).all() or multipliers.min() < 0:
            raise InputError(
                "Some replicate weights are missing or negative. Fill them in, with 0 for a negative one."
            )
        if not 0.8 < multipliers.mean() < 1.25:
            raise InputError(
                "The replicate weights are not on the scale of sampling_weights. If they are factors, multiply them by those."
            )
        count, used = multipliers.shape[1], multipliers[is_used[is_sampled]]
        scales = (
            _scales(multipliers) if self.replicate_scale is None else np.asarray(self.replicate_scale, float)
        )
        if scales.shape not in ((), (count,)) or not (scales > 0).all():
            raise InputError(
                f"replicate_scale must be one positive number, or one for each of the {count} replicates."
            )
        degrees = max(np.linalg.matrix_rank(used.T @ used, 1e-10 * len(used), hermitian=True) - 1, 1)
        return Replicated(count, is_plain, used, scales + np.zeros(count), float(degrees), self.subpopulation)


def _scales(multipliers: np.ndarray) -> np.ndarray:
    """In every scheme, the scaled squares of a row's departures from its full weight sum to about 1."""
    squares, count = (multipliers - 1) ** 2, multipliers.shape[1]
    by_row = squares.sum(1)
    is_dropped = multipliers == 0
    if is_dropped.sum(1).max() == 1 and is_dropped.any(0).all():
        # A jackknife's scale differs between strata.
        return is_dropped.sum(0) / (by_row @ is_dropped)
    # Rows of a stratum that was taken whole never depart.
    typical = by_row[by_row > 0.01 * by_row.max()].mean()
    is_bootstrap = abs(typical / count - 1) < 0.15 and multipliers.max() > 2.5
    return np.array(1 / (count - 1) if is_bootstrap else 1 / typical)
