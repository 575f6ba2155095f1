"""Finds whether rows that sit together in a table belong together, as one person's do."""

import numpy as np
import pandas as pd

from ordinate.data.copies import row_keys

_MOST_COLUMNS, _MOST_ROWS_COMPARED, _WINDOW = 60, 10_000, 50
_LEAST_ROWS_IN_A_BLOCK, _MOST_WAVES, _MOST_VALUES_OF_A_LATER_KEY = 20, 40, 100
# Neighbours are alike in a column if they differ by less than this share of what nearby rows do, beyond chance.
_ALIKE, _STANDARD_ERRORS = 0.8, 4
# A typical jump, beside the distance between strangers; and the distance four rows on, beside that of neighbours.
_LEAST_JUMP, _MOST_GROWTH = 0.5, 1.3


def runs(matrix: np.ndarray, ranks: np.ndarray, count: int, folds: int) -> np.ndarray | None:
    """Each row's run of neighbours (N,), of about `count`; None if the order of the rows says nothing.

    That a file is sorted by a column does not count: only the other columns show that neighbours belong together.
    """
    size = len(ranks)
    columns = [*matrix[:, :: -(-matrix.shape[1] // _MOST_COLUMNS)].T, ranks]
    keys = {place: key for place, column in enumerate(columns) if (key := _blocks(column)) is not None}
    coarse = [key for key in keys.values() if key[-1] < size / _LEAST_ROWS_IN_A_BLOCK]
    block = max(coarse, key=lambda key: key[-1], default=np.zeros(size, np.intp))
    block = _refined(block, columns, keys) if block[-1] else block
    others = [column for place, column in enumerate(columns[:-1]) if place not in keys]
    if not others or _fills_its_grid(matrix):
        return None
    sizes = np.bincount(block)
    position = (np.arange(size) - (sizes.cumsum() - sizes)[block]) / sizes[block]
    if 1 < len(sizes) <= _MOST_WAVES and not np.ptp(sizes):
        # Waves of a panel, perhaps, with each person at the same place in each.
        return (position * count).astype(np.intp)
    if not (alike := _alike_columns(others, block)):
        return None
    if 1 < len(sizes) <= _MOST_WAVES:
        # In unequal waves a person is only near the same place, so the runs are few and long.
        return (position * max(count // len(sizes), folds)).astype(np.intp)
    # A run ends at the sharpest change near its due place, which is most likely a change of person.
    change = sum(np.nan_to_num(abs(np.diff(_graded(column))), nan=0) for column in alike)
    edges, reach = np.arange(1, count) * size // count, max(size // count // 3, 1)
    near = np.clip(edges[:, None] + np.arange(-reach, reach + 1), 0, size - 2)
    ends = near[np.arange(count - 1), np.asarray(change)[near].argmax(1)]
    return np.searchsorted(np.sort(ends), np.arange(size))


def _blocks(column: np.ndarray) -> np.ndarray | None:
    """If the rows are sorted by this column, or gathered by its few values, each one's block of equal values."""
    if not _is_sorted(column[:200], len(column)) or not _is_sorted(column, len(column)):
        return None
    column = np.nan_to_num(column)
    return np.append(0, (column[1:] != column[:-1]).cumsum())


def _is_sorted(column: np.ndarray, size: int) -> bool:
    column = np.nan_to_num(column[~np.isnan(column)])
    values = column[np.append(True, column[1:] != column[:-1])[: len(column)]]
    is_gathered = len(values) <= min(_MOST_WAVES, size / _LEAST_ROWS_IN_A_BLOCK) and len(set(values)) == len(
        values
    )
    return is_gathered or len(set(values[1:] > values[:-1])) < 2


def _refined(block: np.ndarray, columns: list[np.ndarray], keys: dict[int, np.ndarray]) -> np.ndarray:
    """The blocks, divided by each further column that is sorted within them. `keys` gains those columns."""
    for place, column in enumerate(columns):
        if place in keys or len(pd.unique(column[:2000])) > _MOST_VALUES_OF_A_LATER_KEY:
            continue
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        changes = (codes[1:] != codes[:-1]) & (block[1:] == block[:-1])
        finer = np.append(0, (changes | (block[1:] != block[:-1])).cumsum())
        # No value comes back within a block, though by chance some would.
        has_evidence = changes.sum() >= (block[-1] + 1) / 2 and len(block) > 3 * (finer[-1] + 1)
        if (
            has_evidence
            and codes.max() < _MOST_VALUES_OF_A_LATER_KEY
            and len(pd.unique(block * len(block) + codes)) == finer[-1] + 1
        ):
            keys[place] = finer
            return _refined(finer, columns, keys)
    return block


def _fills_its_grid(matrix: np.ndarray) -> bool:
    """Whether most possible rows occur, as in a short survey. Rows are then the same by chance, and name no one."""
    possible = 1
    for column in matrix.T:
        if (possible := possible * len(pd.unique(column))) > len(matrix):
            return False
    return len(pd.unique(row_keys(matrix))) > possible / 2


def _graded(column: np.ndarray) -> np.ndarray:
    """Each value's place among the column's, from 0 to 1, so that no outlier or unit counts."""
    sample = np.sort(column[:: -(-len(column) // 1000)])
    return (np.searchsorted(sample, column) + np.searchsorted(sample, column, "right")) / 2 / len(sample)


def _alike_columns(columns: list[np.ndarray], block: np.ndarray) -> list[np.ndarray]:
    """The order is compared with a local shuffle, which keeps any slow trend that sorting has made."""
    window = np.arange(len(block)) // _WINDOW
    rows = np.flatnonzero(window % -(-len(block) // _MOST_ROWS_COMPARED) == 0)
    shuffled = np.lexsort((np.random.default_rng(0).random(len(rows)), window[rows], block[rows]))
    graded = np.array([_graded(column[rows]) for column in columns])
    actual, chance = abs(np.diff(graded)), abs(np.diff(graded[:, shuffled]))
    error = np.sqrt((actual.var(1) + chance.var(1)) / len(rows))
    gap = (chance - actual).mean(1)
    is_alike = (gap > (1 - _ALIKE) * chance.mean(1)) & (gap > _STANDARD_ERRORS * error)
    likeness = np.where(is_alike, gap / np.maximum(chance.mean(1), 1e-12), 0)
    is_alike &= ~_drifts(graded)
    if likeness[is_alike].max(initial=0) < likeness.max() / 2:
        return []
    return [column for column, chosen in zip(columns, is_alike, strict=True) if chosen]


def _drifts(graded: np.ndarray) -> np.ndarray:
    """Which columns wander smoothly, as a price or a place does. A person's stay level, and then jump to the next's."""
    strangers = graded[:, np.random.default_rng(0).permutation(graded.shape[1])]
    near, far = abs(np.diff(graded)), abs(np.diff(strangers))
    jumps = (near**2).sum(1) * far.sum(1) >= _LEAST_JUMP * (far**2).sum(1) * near.sum(1)
    further = abs(graded[:, 4:] - graded[:, :-4])
    return ~jumps & (np.quantile(further, 0.6, axis=1) > _MOST_GROWTH * np.quantile(near, 0.6, axis=1))
