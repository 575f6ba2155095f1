"""Profile-likelihood intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.fitting.mixed_profile import MixedProfile
from ordinate.inference.hypotheses import require_likelihood
from ordinate.inference.tables import coefficients_named, critical_value, scoped


def profile_intervals(fit: Fit, terms: Any, confidence: float) -> pd.DataFrame:
    critical = critical_value(confidence)
    require_likelihood(fit, "A profile interval", "coefficients() has Wald intervals that allow for them.")
    if not fit.converged:
        raise InputError(
            "The fit has not converged, so it has no maximum to profile from. Simplify the model."
        )
    solution, layout = fit.require_training().solution, fit.layout
    # Under a threshold structure, a slope at one cut is not a parameter of its own.
    first = layout.cuts if solution.problem.basis is None else layout.slopes.start
    names, errors, profile = fit.parameter_names(), fit.standard_errors(), fit.profile(solution)
    deviations = {
        f"{groups.name}[SD of {name.replace(':', ' x ')}]": place
        for groups in (fit.random.groups if fit.random and terms is not None else ())
        for name, place in zip(groups.names, groups.places, strict=True)
    }
    chosen = coefficients_named(terms, [*names[first:], *deviations])
    places = np.array([names.index(name, first) for name in chosen if name not in deviations], int)
    if not profile.is_possible(places).all():
        raise InputError(
            "Some columns are too nearly dependent to profile. Wrap values far from 0 in center()."
        )
    # An infinite estimate has no bias to allow for, and a mixed model's profile has its own degrees of freedom.
    cutoffs = np.where(~np.isfinite(fit.reported) | bool(fit.random), critical, _cutoff(fit, confidence))
    limits = profile.intervals(places, fit.reported[places], errors[places], cutoffs[places])
    rows = {names[at]: (fit.reported[at], *ends) for at, ends in zip(places, limits, strict=True)}
    if fit.random and isinstance(profile, MixedProfile):
        for name in deviations.keys() & set(chosen):
            place = deviations[name]
            rows[name] = np.linalg.norm(fit.random.root[place]), *profile.deviation_interval(place, critical)
    table = pd.DataFrame(
        [rows[name] for name in chosen], pd.Index(chosen, name="term"), ["estimate", "ci_low", "ci_high"]
    )
    return scoped(fit, table, is_averaged=False)


def _cutoff(fit: Fit, confidence: float) -> float:
    """The root of the deviance at which a linear model's exact t interval ends."""
    degrees, rows = fit.small_sample_degrees, fit.counts.sum()
    critical = critical_value(confidence, degrees)
    return float(np.sqrt(rows * np.log1p(critical**2 / degrees)) if np.isfinite(degrees) else critical)
