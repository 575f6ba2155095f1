"""Fits along a falling penalty, each from the last, and the choice among them by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ordinate.solver.resampling import subsample
from ordinate.solver.rows import Rows
from ordinate.solver.screening import LEAST_RATIO, Path
from ordinate.solver.settings import Settings
from ordinate.solver.solving import Solution, set_up

_COUNT = 30
_PRECISION, _ROUGH_PRECISION = 1e-15, 1e-7
# A search ends once this many penalties in a row have done worse than the best.
_PATIENCE = 4
_MOST_JUDGED_LEVELS = 10


class Descent:
    def __init__(self, rows: Rows, settings: Settings) -> None:
        self._null, deviations, *_ = set_up(rows, replace(settings, alpha=1.0), rows.widths)
        self._path = Path(self._null.problem, deviations, settings.l1_ratio)
        self._origin = self._path.origin(self._null.parameters)

    def usual_alphas(self) -> np.ndarray:
        """From the least that zeroes every slope, to a hundredth of it; further if rows outnumber columns, or for a ridge."""
        problem, ratio = self._null.problem, self._path.l1_ratio
        share = 1e-2 if len(problem.source) < problem.layout.features else 1e-4
        return self._origin.alpha * np.geomspace(1, share * max(ratio, LEAST_RATIO) * max(ratio, 0.1), _COUNT)

    def along(
        self, alphas: Sequence[float] | np.ndarray, precision: float = _PRECISION
    ) -> Iterator[Solution]:
        point = self._origin
        for alpha in alphas:
            point = self._path.descend(point, alpha, precision)
            yield replace(self._null, parameters=point.parameters, loss=point.loss, converged=point.converged)


def cross_validated(rows: Rows, settings: Settings, held_out: np.ndarray) -> float:
    """The penalty with the least log loss over some folds. `held_out` (F, N) is the share of each row that each holds out."""
    if rows.size > _MOST_JUDGED_LEVELS and settings.family.is_ordered and settings.thresholds == "flexible":
        # A held-out row may have a level of its own. Merged levels have the same slopes.
        below = rows.counts.cumsum()[:-1] / rows.counts.sum()
        cuts = np.searchsorted(below, np.arange(1, _MOST_JUDGED_LEVELS) / _MOST_JUDGED_LEVELS)
        rows = rows.merged_at(np.unique(cuts.clip(max=len(below) - 1)))
    alphas, losses = Descent(rows, settings).usual_alphas(), list[float]()
    descents = [
        Descent(subsample(rows, 1 - shares), settings).along(alphas, _ROUGH_PRECISION) for shares in held_out
    ]
    tests = [replace(rows, weight=rows.weight_or_ones() * shares)[shares > 0] for shares in held_out]
    for solutions in zip(*descents, strict=True):
        pairs = zip(solutions, tests, strict=True)
        losses.append(
            np.nan_to_num(
                sum(
                    replace(own.problem, source=test, barrier=None)(own.parameters).loss
                    for own, test in pairs
                ),
                nan=np.inf,
            )
        )
        if len(losses) - 1 - np.argmin(losses) >= _PATIENCE and losses[-1] > min(losses) + 1:
            break
    return float(alphas[np.argmin(losses)])
