"""A fit cut down to the values of its large category that some rows have, so that no Jacobian is rows by values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ordinate.core import WithCodes
from ordinate.fitting import Fit
from ordinate.formula import Matrices
from ordinate.solver import Band, Covariance

_VALUES = 200


def by_few_values(fit: Fit, inputs: Matrices) -> Iterator[tuple[np.ndarray, Fit, Matrices]]:
    """Some rows' places, a fit that gives them the same results as the whole one, and their inputs for it."""
    features = inputs.features
    if not (isinstance(features, WithCodes) and fit.coded_places):
        yield np.arange(len(features)), fit, inputs
        return
    order = features.codes.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(features.codes[order], prepend=-1))
    for rows in np.split(order, firsts[_VALUES::_VALUES]):
        some = inputs.rows(rows)
        values = np.union1d([0, 1], some.features.codes)
        own = replace(some.features, codes=values.searchsorted(some.features.codes), values=len(values))
        yield rows, _restricted(fit, values[1:] - 1), some._replace(features=own)


def _restricted(fit: Fit, dummies: np.ndarray) -> Fit:
    coded, cuts = fit.coded_places, fit.layout.cuts
    kept = np.r_[: coded.start, coded.start + dummies, coded.stop : len(fit.parameters)]

    def part(whole: Covariance) -> Covariance:
        band = whole.band
        if len(band):
            band = Band(band.diagonal[dummies], np.zeros(len(dummies) - 1), band.start)
        return Covariance(
            band, whole.root[kept], whole.unidentified[kept], np.flatnonzero(np.isin(kept, whole.saturated))
        )

    if reference := fit.reference:
        reference = replace(
            reference, degrees=reference.degrees[kept], information=part(reference.information)
        )
    return replace(
        fit,
        parameters=fit.parameters[kept],
        reported=fit.reported[kept],
        redundant=fit.redundant[kept],
        aliased=None if fit.aliased is None else fit.aliased[kept],
        covariance=fit.covariance and part(fit.covariance),
        reference=reference,
        names=replace(fit.names, features=[fit.names.features[place - cuts] for place in kept[cuts:]]),
    )
