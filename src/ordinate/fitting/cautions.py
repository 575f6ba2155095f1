"""What a reader must know of a fit."""

import numpy as np

from ordinate.core import MAX_DENSE_PARAMETERS
from ordinate.errors import OrdinateWarning, SeparationWarning, listing
from ordinate.fitting.fit import Fit
from ordinate.formula import term_name
from ordinate.solver import LEAST_DEGREES


def cautions_of(fit: Fit) -> list[tuple[str, type[Warning]]]:
    """Each message with its kind of warning. The fit raises them, and the summary repeats them."""
    notes, penalty = [], "a penalty (alpha > 0), or " * (fit.random is None)
    if len(fit.observed) < len(fit.scale):
        empty = listing(np.delete(fit.scale.labels, fit.observed))
        notes.append(f"No row has the level {empty}: it gets probability 0 and no threshold.")
        if fit.ranges and fit.ranges.rows:
            notes[-1] += " A range that no row divides counts as its lowest level."
    if fit.redundant.any():
        notes.append(
            f"Redundant, so with no estimate: {_columns(fit, fit.redundant)}. Each is constant, or a combination "
            "of earlier columns."
        )
    if fit.crossed_rows:
        notes.append(
            f"The level-specific curves cross at {fit.crossed_rows:,} of the rows. Predictions sort them, so "
            "stay valid, but the log-likelihood is a little too high. Consider fewer nominal terms."
        )
    notes += fit.errors.cautions(fit.clusters)
    if fit.reference and (is_sole := fit.reference.degrees < LEAST_DEGREES)[fit.layout.cuts :].any():
        unit = "group" if fit.random else "cluster" if fit.clusters else "row"
        notes.append(
            f"No p-value or interval for {_columns(fit, is_sole)}: nearly all of the evidence is one {unit}'s, so an "
            f"effect cannot be told from that {unit}'s own level. It takes two or more on each side of a comparison."
        )
    if not fit.converged:
        notes.append(
            f"The fit did not converge in {fit.steps} steps, so do not trust it. Try {penalty}a simpler model."
        )
    found: list[tuple[str, type[Warning]]] = [(note, OrdinateWarning) for note in notes]
    if fit.separated.any():
        cuts = np.array(fit.cut_names())[fit.separated[: fit.layout.cuts]]
        overlap = " (or nominal and scale terms do one job)" * bool(
            fit.names.nominal and fit.names.dispersion
        )
        is_plain = (
            fit.formula
            and fit.errors.trusts_likelihood
            and not (fit.random or fit.names.nominal or fit.names.dispersion)
        )
        firth = "bias_reduction=True, " * bool(is_plain and len(fit.coded_places) <= MAX_DENSE_PARAMETERS)
        message = (
            f"Separation: {_columns(fit, np.isinf(fit.reported)) or 'the score'} predicts some levels perfectly{overlap}, "
            f"so there is no finite estimate for {_columns(fit, fit.separated) or listing(cuts)}. Other terms "
            f"and predictions stand. The remedy for separation is {firth}{penalty}merging categories."
        )
        found.append((message + _on_references(fit), SeparationWarning))
    return found


def _on_references(fit: Fit) -> str:
    """A separated reference takes every contrast with it, and has no coefficient to be named by."""
    _, _, is_lost, _ = fit.layout.split(fit.separated)
    names = [
        term_name(term)
        for term, role, own in fit.column_groups()
        if role == "features"
        and len(own) > 1
        and len(term) == 1
        and is_lost[own].all()
        and "[T." in fit.names.features[own[0]]
    ]
    text = f" Each value of {listing(names)} is compared with its first, which may be the one at fault: put another category first."
    return text * bool(names)


def _columns(fit: Fit, chosen: np.ndarray) -> str:
    names = fit.names.in_order()
    columns = fit.layout.by_parameter(np.arange(len(names)), -1)[chosen]
    return listing(names[column] for column in np.unique(columns[columns >= 0]))
