"""Chooses a penalty by cross-validation, on the folds that the learners would take."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ordinate.data import deal, divide, originals, row_keys
from ordinate.solver import Rows, Settings
from ordinate.solver.penalty_paths import cross_validated

_FOLDS, _MOST_NEIGHBOURLY_COLUMNS = 5, 500


def with_chosen_penalty(rows: Rows, settings: Settings, are_counts: bool) -> Settings:
    """If the weights `are_counts`, a row's people are dealt to the folds one by one."""
    groups, whole = (
        rows.index if rows.cluster is None else rows.cluster,
        rows if rows.index is None else rows[:],
    )
    if are_counts and rows.cluster is None and rows.weight is not None:
        dealt = np.random.default_rng(0).multinomial(
            rows.weight.round().astype(int), np.full(_FOLDS, 1 / _FOLDS)
        )
        shares = dealt.T / dealt.sum(1)
    else:
        shares = (_folds(whole, groups) == np.arange(_FOLDS)[:, None]) * 1.0
    return replace(settings, alpha=cross_validated(whole, settings, shares[shares.any(1)]))


def _folds(rows: Rows, groups: np.ndarray | None) -> np.ndarray:
    """A group, the copies of a row, or failing those a run of like neighbours, stays in one."""
    if groups is None:
        keys = row_keys(
            *(part for part in (rows.features, rows.nominal, rows.dispersion) if part is not None)
        )
        groups = first if ((first := originals(keys, rows.ranks)) != np.arange(len(rows))).any() else None
    if (
        groups is not None
        or sparse.issparse(rows.features)
        or not 0 < rows.widths[1] <= _MOST_NEIGHBOURLY_COLUMNS
    ):
        return deal(rows.ranks, _FOLDS, 0, groups)
    folds = np.empty(len(rows), np.intp)
    for fold, (_, test) in enumerate(divide(rows.features, rows.ranks, _FOLDS, 0).splits):
        folds[test] = fold
    return folds
