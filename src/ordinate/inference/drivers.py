"""Ranks the variables by their share of the variation that they explain together.

The variation is that of the outcome's mid-ranks. The rows times its R-squared is the cumulative logit model's score
statistic, which needs no refit, and stays finite under separation.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordinate.core.dummies import to_dense
from ordinate.errors import InputError
from ordinate.fitting import Fit, Training
from ordinate.formula import term_name, variables_of
from ordinate.inference.multiplicity import holm
from ordinate.inference.shapley import MOST_EXACT_PLAYERS, Game
from ordinate.inference.tables import critical_value
from ordinate.inference.term_tests import NON_LINEAR, term_tests

MAX_COLUMNS = 500
_BLOCKS = 40
# The orders are as many as this work allows, counted in columns cubed.
_WORK, _MOST_ORDERS, _JACKKNIFE_ORDERS = 2e9, 2_000, 40


def drivers(fit: Fit, confidence: float) -> pd.DataFrame:
    fit.require_no_ranges("The ranking")
    training = fit.require_training()
    groups = [(term, role, places) for term, role, places in fit.column_groups() if role != "dispersion"]
    names = variables_of([term for term, *_ in groups])
    if not names:
        raise InputError("The model has no predictors, so there is nothing to rank.")
    if (width := sum(len(places) for *_, places in groups)) > MAX_COLUMNS:
        raise InputError(
            f"The ranking takes at most {MAX_COLUMNS} columns; there are {width:,}. Merge rare categories."
        )
    needs = np.zeros((width + 1, len(names)), bool)
    for term, role, places in groups:
        needs[1 + places + fit.layout.nominal * (role == "features")] = np.isin(names, variables_of([term]))
    parts = np.array(list(_moments_by_block(fit, training)))
    whole, weight = parts.sum(0), training.rows.weight_or_ones()
    game = Game(needs, weight.sum() ** 2 / (weight**2).sum() if fit.has_sampling_weights else weight.sum())
    count = int(np.clip(_WORK / width**3, 20, _MOST_ORDERS))
    is_exact = len(names) <= MOST_EXACT_PLAYERS
    values = (
        game.exact(_covariance(whole)) if is_exact else game.sampled(_covariance(whole), game.orders(count))
    )
    values = values.clip(0)
    share = values / (values.sum() or np.nan)

    # The root of a share is about as uncertain wherever it lies, so the jackknife works on that.
    plain, orders = Game(needs, np.inf), game.orders(int(np.clip(count // 20, 2, _JACKKNIFE_ORDERS)))
    roots = np.sqrt([plain.sampled(_covariance(whole - part), orders).clip(0) for part in parts])
    with np.errstate(all="ignore"):
        error = np.sqrt((len(parts) - 1) * (roots / np.linalg.norm(roots, axis=1, keepdims=True)).var(0))
        error *= np.sqrt((roots**2).sum(1).mean() / values.sum())
    margin = critical_value(confidence, len(parts) - 1) * error
    low, high = ((np.sqrt(share) + side * margin).clip(0, 1) ** 2 for side in (-1, 1))
    columns = {
        "share": share,
        "ci_low": low,
        "ci_high": high,
        "explained": values,
        "p_value": _p_values(fit, names),
    }
    return pd.DataFrame(columns, pd.Index(names, name="variable")).sort_values(
        "share", ascending=False, kind="stable"
    )


def _moments_by_block(fit: Fit, training: Training) -> Iterator[np.ndarray]:
    """For random blocks of people, or of whole clusters: the weighted products of 1, the known score, the columns and the outcome."""
    rows, rng = training.rows, np.random.default_rng(0)
    weight, midranks = rows.weight_or_ones(), (fit.counts.cumsum() - fit.counts / 2) / fit.counts.sum()
    known = np.zeros(len(rows)) if rows.offset is None else rows.offset
    units = rows.cluster
    if fit.random and training.mixed:
        known = known + fit.random.mean_and_variance(training.mixed.columns, training.frame)[0]
        units = training.mixed.groupings[training.mixed.order[0]].codes
    if units is None and rows.weight is not None and not fit.has_sampling_weights:
        shares = rng.multinomial(np.ceil(weight - 1e-9).astype(int), np.full(_BLOCKS, 1 / _BLOCKS))
        blocks = ((np.flatnonzero(each), each * weight / shares.sum(1)) for each in shares.T)
    else:
        codes = np.arange(len(rows)) if units is None else pd.factorize(units)[0]
        dealt = rng.permutation(codes.max() + 1)[codes] % _BLOCKS
        blocks = ((np.flatnonzero(dealt == block), weight) for block in range(_BLOCKS))
    origin = None
    for places, own in blocks:
        if len(places):
            some = rows[places]
            given = [known[places], some.nominal, to_dense(some.features), midranks[some.ranks]]
            columns = np.column_stack([part for part in given if part is not None])
            origin = columns[0].copy() if origin is None else origin
            columns = np.c_[np.ones(len(places)), columns - origin]
            yield columns.T @ (columns * own[places, None])


def _covariance(moments: np.ndarray) -> np.ndarray:
    means, squares = moments[0, 1:] / moments[0, 0], moments[1:, 1:] / moments[0, 0]
    covariance = squares - np.outer(means, means)
    varies = covariance.diagonal() > 1e-10 * squares.diagonal()
    return covariance * np.outer(varies, varies)


def _p_values(fit: Fit, names: list[str]) -> np.ndarray:
    """The smallest of each variable's terms, after Holm's adjustment for all of them."""
    if fit.covariance is None:
        return np.full(len(names), np.nan)
    tests = term_tests(fit, "wald")["p_value"]
    tests = tests[~tests.index.str.endswith(NON_LINEAR)]
    adjusted = pd.Series(holm(tests.to_numpy(float)), tests.index)
    terms = [
        ("scale: " * (role == "dispersion") + term_name(term), variables_of([term]))
        for term, role, _ in fit.column_groups()
    ]
    return np.array([adjusted.reindex([own for own, used in terms if name in used]).min() for name in names])
