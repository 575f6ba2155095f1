"""Deals rows into folds, for the learners and the command alike."""

import numpy as np


def deal(ranks: np.ndarray, count: int, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold (N,), stratified by level. Rows of one group share a fold, chosen by its first row's level.

    With fewer groups than `count`, the last folds are empty.
    """
    _, first, group = np.unique(np.arange(len(ranks)) if groups is None else groups, True, True)
    order = np.argsort(ranks[first] + np.random.default_rng(seed).random(len(first)))
    return (np.argsort(order) % count)[group]
