"""From rows to the maximum of the likelihood: screening the columns, Newton's method, separation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ordinate._utils.memory import reuse_freed_memory
from ordinate.core import MAX_DENSE_PARAMETERS, WithCodes
from ordinate.errors import InputError
from ordinate.solver.barrier import approached, unseen_levels, with_barrier
from ordinate.solver.columns import Moments, Origins, dispersion_means
from ordinate.solver.conditioning import close_features, separated_from_earlier
from ordinate.solver.dummies import dummies_of
from ordinate.solver.hessian import Cholesky
from ordinate.solver.likelihood import Layout, Likelihood, Totals
from ordinate.solver.newton import Tolerance, is_finite, minimize
from ordinate.solver.problem import Problem, threshold_basis
from ordinate.solver.rows import Rows, Source
from ordinate.solver.screening import MOST_NEWTON_COLUMNS, Path
from ordinate.solver.settings import Settings
from ordinate.solver.starts import OVERFLOW, fit_location, null_start, sample_size, warm_start
from ordinate.solver.wide import minimize_wide

_MOST_ROUNDS, _MOST_LEVELS_IN_RANGES = 25, 100
# Rounding in nearly dependent columns can keep the decrement above the tolerance; this much still converged.
_LENIENCE = 1e-10


@dataclass(frozen=True)
class Solution:
    """The optimum in the solver's own terms."""

    problem: Problem
    """It keeps the redundant parameters fixed, and one more for each unidentified direction."""
    parameters: np.ndarray
    loss: float
    """Without the penalty."""
    redundant: np.ndarray
    ranges: np.ndarray
    """How far a unit of each parameter moves the logits across the data."""
    unidentified: np.ndarray
    """The directions (P, D) along which separation leaves the likelihood flat."""
    cholesky: Cholesky | None = None
    """The decomposed Hessian at the optimum, unless penalised."""
    steps: int = 0
    converged: bool = False

    @property
    def expanded(self) -> np.ndarray:
        """The likelihood's parameters, which outnumber the problem's own under a threshold structure."""
        return self.problem.expand(self.parameters)

    @property
    def saturated(self) -> np.ndarray:
        """The dummies of a category with many values whose rows all lie at one end of the scale. They are held far out."""
        found = np.zeros(len(self.parameters), bool)
        if self.cholesky and (band := self.cholesky.band).start:
            found[band.places] = (self.problem.held & (self.parameters != 0))[band.places]
        return found

    def require_cholesky(self) -> Cholesky:
        assert self.cholesky is not None, "A penalised fit keeps no Hessian."
        return self.cholesky

    def inverse_hessian(self) -> np.ndarray:
        """With zeros for the held parameters."""
        free = ~self.problem.held
        return self.require_cholesky().solve(np.diag(free * 1.0)) * free[:, None]


class NonFiniteColumns(InputError):
    """Raised with the columns' positions, for a caller that knows their names."""


class Setup(NamedTuple):
    """A problem with no penalty yet, and what a look at its columns showed."""

    null: Solution
    """Its parameters are the start."""
    deviations: np.ndarray
    """Of each parameter's column; 0 for a threshold or a redundant one."""
    sample: Source
    unseen: np.ndarray
    """The parameters that are redundant in the sample alone."""
    measure: Callable[[Rows], Moments]


def set_up(source: Source, settings: Settings, columns: tuple[int, int, int]) -> Setup:
    """For rows that have these numbers of nominal, feature and dispersion columns."""
    reuse_freed_memory()
    if isinstance(source, Rows) and isinstance(features := source.features, WithCodes):
        try:
            plain = set_up(dense := replace(source, features=features.others), settings, dense.widths)
        except NonFiniteColumns as error:
            raise NonFiniteColumns(
                np.delete(np.arange(features.shape[1]), features.dummies)[error.args[0]]
            ) from None
        if plain.null.problem.likelihood.origins.mixing is None:
            return _with_dummies(plain, source if source.index is None else source[:])
        source = source.dense()
    layout = Layout(len(source.counts) - 1, *columns)
    shrinks = settings.penalty.shrinks
    _check_size(source, layout, settings)
    basis = threshold_basis(settings.thresholds, layout.cuts)
    sample = source.sample(len(source) if len(unseen_levels(source)) else sample_size(source, len(layout)))
    if isinstance(source, Rows) and len(sample) == len(source):
        source = sample

    origins = sample.first(Origins.of)
    if origins.dispersion.any():
        # This origin shapes the jackknife's steps, so it may not depend on which rows were sampled.
        origins = replace(origins, dispersion=dispersion_means(source))
    measure = partial(Moments.of, origins=origins, cross=not shrinks)
    moments = _finite(sample.total(measure))
    if not shrinks and (close := close_features(moments, origins)).any():
        others = moments.redundant(origins)[layout.nominal : layout.nominal + layout.features]
        origins = sample.first(partial(separated_from_earlier, origins, close, others))
        moments = sample.total(measure := partial(measure, origins=origins))
    redundant = redundant_in_sample = moments.redundant(origins)
    # Columns that are independent in a sample are so in the whole; the converse needs the whole.
    if source is not sample and (shrinks or redundant.any()):
        moments = _finite(source.total(measure))
        redundant = moments.redundant(origins)

    problem = Problem(Likelihood(settings.family, layout, origins), source, basis, np.zeros(0))
    by_parameter = problem.layout.by_parameter
    problem = with_barrier(replace(problem, held=by_parameter(redundant, False)))
    ranges, start = (
        by_parameter(np.where(redundant, 1, moments.high - moments.low), 1),
        null_start(problem, sample),
    )
    null = Solution(problem, start, np.nan, problem.held, ranges, np.zeros((len(start), 0)))
    deviations = by_parameter(np.sqrt(moments.variance) * ~redundant, 0)
    return Setup(null, deviations, sample, by_parameter(redundant_in_sample & ~redundant, False), measure)


def _with_dummies(plain: Setup, rows: Rows) -> Setup:
    """From that of the dense columns alone."""
    null, dummies = plain.null, dummies_of(rows, plain.null.problem.likelihood)
    whole, cuts = null.problem.likelihood, null.problem.layout.cuts

    def inserted(values: np.ndarray, own: Any, start: int = cuts) -> np.ndarray:
        return np.insert(values, start + rows.features.start, np.broadcast_to(own, len(dummies.start)))

    origins = replace(whole.origins, features=inserted(whole.origins.features, 0, 0))
    likelihood = Likelihood(whole.family, replace(whole.layout, features=rows.widths[1]), origins)
    redundant = null.redundant | np.append(np.zeros(cuts, bool), dummies.determined)
    problem = replace(
        null.problem, likelihood=likelihood, source=rows, held=inserted(redundant, dummies.start != 0)
    )
    start, ranges = inserted(null.parameters, dummies.start), inserted(null.ranges, 1)
    null = Solution(problem, start, np.nan, inserted(redundant, False), ranges, np.zeros((len(start), 0)))
    return Setup(
        null,
        inserted(plain.deviations * ~redundant, 0),
        rows,
        np.zeros(0),
        lambda block: plain.measure(replace(block, features=block.features.others)),
    )


def solve(source: Source, settings: Settings, columns: tuple[int, int, int]) -> Solution:
    """Fit rows that have these numbers of nominal, feature and dispersion columns."""
    null, deviations, sample, unseen, measure = set_up(source, settings, columns)
    problem, start, ranges = (
        settings.penalty.applied_to(null.problem, deviations),
        null.parameters,
        null.ranges,
    )
    solution, source, layout = replace(null, problem=problem), problem.source, problem.likelihood.layout
    shrinks, weight, is_wide = settings.penalty.shrinks, source.counts.sum(), _is_wide(layout, settings)
    if (
        problem.lasso is not None
        and isinstance(source, Rows)
        and (is_wide or layout.features > max(len(source) / 4, 50))
    ):
        path = Path(null.problem, deviations, settings.l1_ratio)
        point = path.descend(path.origin(start), settings.alpha, 1e-20)
        return replace(
            solution,
            parameters=point.parameters,
            loss=point.loss,
            steps=point.steps,
            converged=point.converged,
        )
    if is_wide:
        return _penalised(solution, *minimize_wide(problem, start, deviations))

    guess, totals = None, None
    if source is not sample:
        start, totals, guess = warm_start(problem, sample, start, ranges, unseen)
    elif problem.barrier is not None:
        start = approached(problem, start)
    elif layout.dispersion:
        start = fit_location(problem, start)
    totals = totals or problem(start, True)
    if not is_finite(totals):
        _finite(source.total(measure))
        raise InputError(OVERFLOW)
    if not shrinks:
        squares = deviations**2 * weight
        best = maximise(replace(solution, parameters=start), totals, guess, squares)
        # Heavy tails can give a likelihood several maxima, though hardly on data large enough to sample.
        if settings.link_name == "cauchit" and source is sample:
            start = solve(source, replace(settings, link_name="logit"), columns).parameters
            start = np.where(problem.held, null.parameters, start)
            if is_finite(totals := problem(start, True)):
                other = maximise(replace(solution, parameters=start), totals, None, squares)
                best = other if other.converged and other.loss < best.loss - 1e-6 else best
        return best
    tolerance = _tolerance(source, ranges)
    result = minimize(problem, start, totals, tolerance, guess=guess, lasso=problem.lasso)
    return _penalised(solution, result.parameters, result.steps, result.decrement <= _LENIENCE * weight)


def maximise(initial: Solution, totals: Totals, guess: Cholesky | None, squares: np.ndarray) -> Solution:
    """Newton's method to the end. Each direction that turns out to be infinite is held once it saturates."""
    problem, parameters, unidentified, steps = initial.problem, initial.parameters, initial.unidentified, 0
    tolerance, weight = _tolerance(problem.source, initial.ranges), problem.source.counts.sum()
    pause_below = 1e-3 * weight
    for _ in range(_MOST_ROUNDS):
        result = minimize(problem, parameters, totals, tolerance, guess=guess, pause_below=pause_below)
        parameters, guess, steps = result.parameters, None, steps + result.steps
        is_doubtful = result.paused or result.decrement > tolerance.decrement or unidentified.size
        if not (is_doubtful or _is_inflated(result.cholesky, squares)):
            break
        unidentified, pivots = initial.problem.unidentified_directions(parameters)
        if not result.paused and (problem.held == initial.problem.held | pivots).all():
            break
        problem = replace(problem, held=initial.problem.held | pivots)
        totals = problem(parameters, True)
        # Holding some directions while others still run would have the two work against each other.
        if result.paused and pivots.any() and _decrement(totals) > 1e-3 * result.decrement:
            problem, unidentified = initial.problem, initial.unidentified
            totals = problem(parameters, True)
    converged = result.decrement <= _LENIENCE * weight and result.cholesky.exact
    solution = Solution(problem, parameters, result.loss, initial.redundant, initial.ranges, unidentified)
    return replace(solution, cholesky=result.cholesky, steps=steps, converged=converged)


def _decrement(totals: Totals) -> float:
    assert totals.hessian is not None
    return float(totals.gradient @ Cholesky(totals.hessian).solve(totals.gradient))


def _tolerance(source: Source, ranges: np.ndarray) -> Tolerance:
    # The last Hessian is one small step short of the optimum, which leaves the errors within about 1e-9.
    # Those of a large fit are small, so it can stop a pass sooner.
    return Tolerance(source.counts.sum() * min(1e-31 * max(len(source), 1_000) ** 4, 1e-10), ranges)


def _penalised(initial: Solution, parameters: np.ndarray, steps: int, converged: bool) -> Solution:
    loss = replace(initial.problem, ridge=None)(parameters).loss
    return replace(initial, parameters=parameters, loss=loss, steps=steps, converged=converged)


def _is_wide(layout: Layout, settings: Settings) -> bool:
    return settings.penalty.shrinks and layout.features > MOST_NEWTON_COLUMNS and not layout.nominal


def _check_size(source: Source, layout: Layout, settings: Settings) -> None:
    is_banded = settings.family.is_banded and settings.thresholds == "flexible"
    is_banded = is_banded and not layout.nominal and not layout.dispersion
    if isinstance(source, Rows) and (top := source.top) is not None:
        if not settings.family.is_ordered and layout.cuts >= _MOST_LEVELS_IN_RANGES:
            raise InputError(
                f"With ranges, this family takes at most {_MOST_LEVELS_IN_RANGES} levels. Use the cumulative one."
            )
        if ((top > source.ranks) & (source.ranks > 0) & (top < layout.cuts)).any() and len(
            layout
        ) > MAX_DENSE_PARAMETERS:
            raise InputError(
                f"Ranges that are closed at both ends take at most {MAX_DENSE_PARAMETERS:,} levels and slopes. Round the outcome."
            )
    dense = len(layout) - layout.cuts * is_banded
    if dense > MAX_DENSE_PARAMETERS and not _is_wide(layout, settings):
        remedy = "Use fewer columns, or a penalty (alpha > 0)."
        if layout.cuts > layout.features:
            remedy = "Bin the outcome, or use the cumulative family with flexible thresholds and no nominal or scale terms."
        raise InputError(
            f"This model has {dense:,} coupled parameters; the limit is {MAX_DENSE_PARAMETERS:,}. {remedy}"
        )


def _finite(moments: Moments) -> Moments:
    with np.errstate(all="ignore"):
        bad = ~np.isfinite(moments.variance)
    if bad.any():
        raise NonFiniteColumns(np.flatnonzero(bad))
    return moments


def _is_inflated(cholesky: Cholesky, squares: np.ndarray) -> bool:
    """Whether some parameter is far less certain than its column's sum of squares would suggest."""
    return not cholesky.exact or bool(((cholesky.inverse_root**2).sum(1) * squares > 1e4).any())
