"""Each group's conditional modes, with their errors."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ordinate.fitting.random_effects import GroupEffects, GroupTerms
from ordinate.solver.margins import stretches_of
from ordinate.solver.mixed import laplace
from ordinate.solver.mixed.precision import Loadings
from ordinate.solver.mixed.structure import Grouped

Described = tuple[GroupTerms, list[list[Any]], np.ndarray]
"""A grouping's terms, its groups' labels, and the rescaling of its columns."""


def group_effects(
    data: Grouped, parameters: np.ndarray, uncertainty: np.ndarray, described: list[Described]
) -> list[GroupEffects]:
    """`uncertainty` is a root of the parameters' covariance."""
    modes, found, column = laplace.Laplace(data).modes(parameters), [], 0
    covariances, places = modes.precision.row_covariances(), modes.precision.loadings.places
    following = _following(data, modes, uncertainty)
    entries = np.linalg.qr(uncertainty[len(data.likelihood.layout) :].T, "r")
    changes = [data.roots(error) for error in entries]
    following_roots = [_following_roots(data, modes, change) for change in changes]
    for at, ((terms, labels, rescaling), grouping, root) in enumerate(
        zip(described, data.groupings, data.roots_at(parameters), strict=True)
    ):
        rows = np.unique(grouping.codes, return_index=True)[1]
        own = slice(column, column := column + grouping.width)
        # A correlation of 1 or -1, like a variance of 0, would shrink the intervals to nothing.
        is_singular = (grouping.free | grouping.free.T) @ (root.diagonal() == 0)
        root = rescaling @ root
        variances = np.einsum("ab,gbc,ac->ga", root, covariances[rows][:, own, own], root)
        effects = modes.effects[places[rows, own]] @ root.T
        errors = np.sqrt(variances)
        moves = [moved[places[rows, own]] @ root.T for moved in following]
        moves += [
            moved[places[rows, own]] @ root.T + modes.effects[places[rows, own]] @ (rescaling @ change[at]).T
            for moved, change in zip(following_roots, changes, strict=True)
        ]
        whole = np.sqrt(variances + sum(move**2 for move in moves))
        found.append(
            GroupEffects(
                **asdict(terms),
                labels=labels,
                effects=effects,
                errors=errors,
                whole_errors=whole * ~is_singular,
            )
        )
    return found


def _following(data: Grouped, modes: laplace.Modes, uncertainty: np.ndarray) -> list[np.ndarray]:
    """How the modes move for each independent error in the slopes, and in the common level of what varies by cut."""
    layout, counts, margins = data.likelihood.layout, data.rows.counts, modes.margins
    by_cut = uncertainty[: layout.slopes.start].reshape(1 + layout.nominal, layout.cuts, -1)
    levels = np.average(by_cut, 1, counts[1:] + counts[:-1])
    errors = np.linalg.qr(np.vstack([levels, uncertainty[layout.slopes.start : len(layout)]]).T, "r")
    precision, curvature, found = modes.precision, modes.terms.score_curvature, []
    stretch = None if margins.dispersion is None else stretches_of(modes.terms)[0].sum(0)
    for error in errors:
        level, slopes, dispersion = np.split(error, [len(levels), len(levels) + layout.features])
        shift = (
            margins.features @ slopes
            - level[0]
            - sum(map(np.multiply, margins.by_cut[1:], level[1:], strict=True))
        )
        change = curvature * shift + (
            0 if margins.dispersion is None else stretch * (margins.dispersion @ dispersion)
        )
        found.append(precision.solve(precision.loadings.transpose_times(change)))
    return found


def _following_roots(data: Grouped, modes: laplace.Modes, change: list[np.ndarray]) -> np.ndarray:
    """How the modes move for this change in the groupings' roots."""
    moved, terms, precision = Loadings(data, change), modes.terms, modes.precision
    through_scores = precision.loadings.transpose_times(terms.score_curvature * moved.times(modes.effects))
    return -precision.solve(moved.transpose_times(terms.score_gradient) + through_scores)
