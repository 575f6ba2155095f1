"""Tells the copies of a row from rows that are the same by chance."""

import numpy as np
import pandas as pd
from scipy import sparse

from ordinate.core import Array, blocks

# A table with fewer distinct rows than this is a table of counts.
_FEWEST_DISTINCT = 20
# Rows that are alike by chance have their own labels, so repeats are copies only where they mostly agree.
_LEAST_AGREEING = 0.8
# A row that fills more of the table than this is a common case, which new rows will repeat too.
_LARGEST_SHARE, _NEVER_COMMON = 0.02, 10
_MOST_PEOPLE = 20_000


def row_keys(*tables: Array) -> np.ndarray:
    """A number (N,) that is the same for rows which are the same in all these dense or CSR tables (N, P)."""
    rng, keys = np.random.default_rng(0), np.zeros(tables[0].shape[0], np.uint64)
    for table in tables:
        factors = rng.integers(2**63, size=table.shape[1], dtype=np.uint64) * np.uint64(2) + np.uint64(1)
        if sparse.issparse(table):
            keys += np.diff(
                np.insert((_bits(table.data) * factors[table.indices]).cumsum(), 0, 0)[table.indptr]
            )
        else:
            for rows in blocks(len(table), table.shape[1] // 4):
                keys[rows] += _bits(table[rows]) @ factors
    return keys


def _bits(values: np.ndarray) -> np.ndarray:
    # Short numbers differ only in their high bits, which a product would push out.
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def originals(keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, the first of its copies, (N,). That is itself unless it repeats an earlier row and its label."""
    rows, (pattern, patterns) = np.arange(len(keys)), pd.factorize(keys)
    if len(patterns) == len(keys):
        return rows
    cell = pd.factorize(pattern * len(keys) + pd.factorize(labels)[0])[0]
    counts, order = np.bincount(cell), np.argsort(cell, kind="stable")
    if len(counts) < _FEWEST_DISTINCT:
        return rows
    starts = counts.cumsum() - counts
    # If the whole table was repeated, even the rows that are alike by chance come in such bundles.
    bundle = np.full(len(counts), repeats := np.gcd.reduce(counts))
    is_repeated = np.bincount(pattern) > repeats
    agrees = np.bincount(pattern[order[starts]]) == 1
    if is_repeated.any() and agrees[is_repeated].mean() >= _LEAST_AGREEING:
        bundle = np.where(counts <= max(_NEVER_COMMON * repeats, _LARGEST_SHARE * len(keys)), counts, bundle)
    first = np.empty_like(rows)
    first[order] = order[rows - (rows - starts.repeat(counts)) % bundle.repeat(counts)]
    return first


def counted_rows(keys: np.ndarray, ranks: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    """For a table of counts, its rows in a random order, each as often as it has people. None for any other table.

    Such a table has each pattern once at each level. To hold a whole cell out would hide just that level of it.
    """
    pattern = pd.factorize(keys)[0]
    is_shared = np.bincount(pattern)[pattern] > 1
    if is_shared.mean() < 0.5 or len(pd.unique(pattern * (ranks.max() + 1) + ranks)) < len(keys):
        return None
    is_whole = not (weight % 1).any() and weight.max() < 2**53
    people = (
        weight.sum() / np.gcd.reduce(weight.astype(np.int64))
        if is_whole
        else max(weight.sum(), 10 * len(keys))
    )
    shares = np.ceil(weight / weight.sum() * min(people, max(_MOST_PEOPLE, 2 * len(keys))) - 1e-6).clip(1)
    return np.random.default_rng(0).permutation(np.arange(len(keys)).repeat(shares.astype(np.intp)))
