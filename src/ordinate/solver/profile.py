"""The likelihood with one parameter pinned: its tests and intervals hold where Wald's collapse."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ordinate.solver.barrier import approached
from ordinate.solver.newton import Tolerance, is_finite, minimize
from ordinate.solver.problem import Problem
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution, maximise
from ordinate.solver.starts import null_start
from ordinate.solver.together import Together

_MOST_REFITS, _MOST_QUICK_REFITS = 40, 5
# Wald's test is in doubt if the estimate and its error move the logits by more than these across the data,
_DOUBTFUL_ESTIMATE, _DOUBTFUL_ERROR = 2, 2
# and has collapsed if the likelihood's z is this many times its own.
_COLLAPSE = 1.3
_NEEDED = 0.1


class Profile:
    """Places are those of the likelihood's parameters."""

    most_collapsed, precision = 30, 1e-7

    def __init__(self, solution: Solution) -> None:
        problem, optimum = solution.problem, solution.parameters.copy()
        if problem.layout.dispersion:
            # The solver centres the dispersion columns, which rescales the slopes; profile them as they are reported.
            origins, location = problem.likelihood.origins, slice(problem.layout.slopes.stop)
            optimum[location] *= np.exp(origins.dispersion @ optimum[location.stop :])
            likelihood = replace(
                problem.likelihood, origins=replace(origins, dispersion=0 * origins.dispersion)
            )
            problem = replace(problem, likelihood=likelihood)
        self.solution = replace(solution, problem=problem, parameters=optimum)
        self._shift = len(optimum) - len(problem.likelihood.layout)

    def is_possible(self, places: np.ndarray) -> np.ndarray:
        """False for the slopes that are no single parameter of the solver's."""
        likelihood = self.solution.problem.likelihood
        mixing = likelihood.origins.mixing
        is_shared = np.zeros(len(likelihood.layout), bool)
        is_shared[likelihood.layout.slopes] = mixing is not None and np.triu(mixing, 1).any(1)
        return ~is_shared[places]

    def intervals(
        self, places: np.ndarray, estimates: np.ndarray, errors: np.ndarray, criticals: np.ndarray
    ) -> np.ndarray:
        """(M, 2). Those of a plain fit are sought side by side, and any others one by one."""
        found = self._together(places + self._shift, errors, criticals)
        for row in np.flatnonzero(np.isnan(found).any(1)):
            found[row] = self.interval(places[row], estimates[row], errors[row], criticals[row])
        return found

    def _together(self, own: np.ndarray, errors: np.ndarray, criticals: np.ndarray) -> np.ndarray:
        """As `_limit`, with NaN where a bracket is needed."""
        solution, found = self.solution, np.full(2 * len(own), np.nan)
        rows, optimum = solution.problem.source, solution.parameters
        if not (len(own) and isinstance(rows, Rows) and (together := Together(solution, rows[:])).can_pin):
            return found.reshape(-1, 2)
        is_pinned, criticals = np.arange(len(optimum)) == own.repeat(2)[:, None], criticals.repeat(2)
        moves = is_pinned * (np.outer(errors, [-1, 1]).ravel() * criticals)[:, None]
        live = np.flatnonzero(errors.repeat(2) * solution.ranges[own.repeat(2)] < _DOUBTFUL_ERROR * 2)
        for refit in range(_MOST_QUICK_REFITS):
            if not len(live):
                break
            pins = is_pinned[live]
            best, loss, gradient = together.pinned(pins, optimum + moves[live], refit > 0)
            with np.errstate(all="ignore"):
                root, slope = np.sqrt(2 * (loss - solution.loss)), (gradient * moves[live])[pins]
                growth = (criticals[live] - root) * root / slope
            moves[live] = (best - optimum) * (1 + growth[:, None])
            found[live] = np.where(abs(growth) < 5e-5, (optimum + moves[live])[pins], np.nan)
            live = live[(abs(growth) >= 5e-5) & (abs(growth) < 0.5)]
        return found.reshape(-1, 2)

    def interval(self, place: int, estimate: float, error: float, critical: float) -> tuple[float, float]:
        solution, own = self.solution, place + self._shift
        if np.isinf(estimate := self._limiting(own, estimate)):
            # The deviance falls all the way to infinity, so start from 0.
            root, start = self._pinned(own, 0, self._null)
            step = np.sign(estimate) * np.sign(root - critical) / solution.ranges[own]
            limit = self._walk(own, 0, root, start, step, critical)
            return (limit, np.inf) if estimate > 0 else (-np.inf, limit)
        # Near separation the error says nothing of the distance to the nearer limit.
        step = np.minimum(error, _DOUBTFUL_ERROR / solution.ranges[own])
        return self._limit(own, estimate, -step, critical), self._limit(own, estimate, step, critical)

    def _limiting(self, own: int, estimate: float) -> float:
        """Separation by other slopes leaves one without an estimate, but may still need it to be on one side of 0."""
        is_open = np.isnan(estimate) and not self.solution.redundant[own]
        if is_open and self._pinned(own, 0, self._null)[0] > _NEEDED:
            return np.copysign(np.inf, self.solution.parameters[own])
        return estimate

    def _limit(self, own: int, estimate: float, step: float, critical: float) -> float:
        solution = self.solution
        return _limit(solution.problem, solution.parameters, solution.loss, own, step, critical)

    def collapsed(self, reported: np.ndarray, errors: np.ndarray, critical: float) -> np.ndarray:
        """For each slope at which Wald's test fails: its place, the likelihood's z, and its interval, (M, 4)."""
        places = np.arange(len(reported))[self.solution.problem.likelihood.layout.slopes]
        places = places[self.is_possible(places)]
        if (cholesky := self.solution.cholesky) and cholesky.band.start:
            # A category with many values may have thousands that are separated.
            places = np.setdiff1d(places, np.arange(len(reported))[cholesky.band.places])
        ranges, found = self.solution.ranges[places + self._shift], []
        is_open = np.isnan(reported[places]) & ~self.solution.redundant[places + self._shift]
        sizes = np.where(is_open, np.inf, abs(reported[places]) * ranges)
        is_doubtful = np.isinf(sizes) | (
            (sizes > _DOUBTFUL_ESTIMATE) & (errors[places] * ranges > _DOUBTFUL_ERROR)
        )
        # Finite estimates come first, as only they would show a wrong test.
        order = np.argsort(-np.nan_to_num(sizes[is_doubtful], posinf=0), kind="stable")
        for place in places[is_doubtful][order][: self.most_collapsed]:
            estimate, error = self._limiting(place + self._shift, reported[place]), errors[place]
            root = self._pinned(place + self._shift, 0, self._null)[0]
            if np.isinf(estimate) or root > _COLLAPSE * abs(estimate / error):
                found.append(
                    [place, np.copysign(root, estimate), *self.interval(place, estimate, error, critical)]
                )
        return np.reshape(found, (-1, 4))

    @cached_property
    def _null(self) -> np.ndarray:
        solution = self.solution
        return np.where(
            solution.saturated, solution.parameters, null_start(solution.problem, solution.problem.source)
        )

    def _pinned(self, own: int, value: float, start: np.ndarray) -> tuple[float, np.ndarray]:
        """The root of the deviance at this value, and the parameters there. Other terms may be separated."""
        solution, is_own = self.solution, np.arange(len(start)) == own
        problem, start = (
            replace(solution.problem, held=solution.redundant | solution.saturated | is_own),
            np.where(is_own, value, start),
        )
        if not is_finite(totals := problem(start := approached(problem, start), True)):
            return np.nan, start
        initial = replace(solution, problem=problem, parameters=start, unidentified=np.zeros((len(start), 0)))
        best = maximise(initial, totals, None, 0 * start)
        return np.sqrt(2 * max(best.loss - solution.loss, 0)) if best.converged else np.nan, best.parameters

    def _walk(
        self, own: int, value: float, root: float, start: np.ndarray, step: float, critical: float
    ) -> float:
        """From `value`, where the deviance has this `root`, in growing steps to where it is `critical`."""
        from scipy import optimize

        for _ in range(_MOST_REFITS):
            further, parameters = self._pinned(own, value + step, start)
            if np.isnan([root, further]).any():
                break
            if (further - critical) * (root - critical) <= 0:
                return optimize.brentq(
                    lambda at: np.nan_to_num(self._pinned(own, at, start)[0] - critical),  # noqa: B023
                    value,
                    value + step,
                    xtol=self.precision * abs(step),
                )
            root, start, value, step = further, parameters, value + step, step * 1.3
        return np.nan


def _limit(
    problem: Problem, optimum: np.ndarray, least: float, place: int, error: float, critical: float
) -> float:
    """Where the root of the profile deviance reaches `critical`, on the side that `error`'s sign gives.

    That root is nearly straight, so Newton's method on it needs few refits. A bracket keeps it safe.
    """
    if np.isnan(error):
        return np.nan
    pinned = replace(problem, held=problem.held | (np.arange(len(optimum)) == place))
    tolerance = Tolerance(1e-10 * problem.source.counts.sum() / len(problem.source))
    inside, outside, distance, start = 0.0, np.inf, critical, optimum
    for _ in range(_MOST_REFITS):
        trial = start.copy()
        trial[place] = optimum[place] + distance * error
        totals = pinned(trial := approached(pinned, trial), True)
        if not is_finite(totals):
            distance = (distance + (start[place] - optimum[place]) / error) / 2
            continue
        result = minimize(pinned, trial, totals, tolerance)
        start, root = result.parameters, np.sqrt(2 * max(result.loss - least, 1e-300))
        inside, outside = (distance, outside) if root < critical else (inside, distance)
        slope = problem(start).gradient[place] * error / root
        move = (critical - root) / slope if slope > 0 else np.inf
        if abs(move) < 1e-4:
            return float(optimum[place] + (distance + move) * error)
        if inside < distance + move < min(outside, 3 * distance):
            distance += move
        else:
            distance = min((inside + outside) / 2, 3 * distance)
    return float(np.copysign(np.inf, error)) if np.isinf(outside) and inside > 1e3 else np.nan
