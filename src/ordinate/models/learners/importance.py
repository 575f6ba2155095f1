"""How much a fitted learner's predictions follow each column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import take_rows

_FEWEST_ROWS, _MOST_ROWS, _LEAST_PREDICTIONS, _MOST_CELLS = 8, 1_000, 1_500, 5_000_000


def importances(pmf: Callable[[Any], np.ndarray], table: Any, seed: int) -> np.ndarray:
    """The mean square change in the expected rank when a column takes another row's value, (P,).

    `table` is a frame or a dense array. The work is kept to a small part of the fit's.
    """
    size, width = table.shape
    rng = np.random.default_rng(seed)
    count = int(np.clip(max(size / 5, _LEAST_PREDICTIONS) / width, _FEWEST_ROWS, _MOST_ROWS))
    own, others = (rng.permutation(size)[:count] for _ in range(2))

    def expected(rows: Any) -> np.ndarray:
        return (found := pmf(rows)) @ np.arange(found.shape[1])

    base, changes = expected(take_rows(table, own)), []
    for columns in np.array_split(np.arange(width), min(width, count * width**2 // _MOST_CELLS + 1)):
        # For each changed column, the row that each cell comes from.
        rows = np.where(
            (columns[:, None] == np.arange(width))[:, None], others[:, None], own[:, None]
        ).reshape(-1, width)
        if isinstance(table, pd.DataFrame):
            mixed = pd.DataFrame(
                {
                    name: column.array.take(rows[:, place])
                    for place, (name, column) in enumerate(table.items())
                }
            )
        else:
            mixed = np.take_along_axis(table, rows, 0)
        changes.append(((expected(mixed).reshape(len(columns), -1) - base) ** 2).mean(1))
    return np.concatenate(changes)
