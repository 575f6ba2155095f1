"""Reads linear hypotheses about named parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.utils.constraints import LinearConstraints

from ordinate.errors import InputError, listing


def read_hypothesis(item: Any, names: list[str]) -> tuple[str, np.ndarray, float]:
    """Its label, its weight on each parameter, and the value that their sum is to have."""
    known = f"The parameters are {listing(names, 30)}."
    if isinstance(item, str) and item in names:
        item = {item: 1}
    if isinstance(item, Mapping):
        if unknown := set(item) - set(names):
            raise InputError(f"There is no parameter {listing(unknown)}. {known}")
        label = " ".join(f"{weight:+g} {name}" for name, weight in item.items()).removeprefix("+1 ")
        return f"{label} = 0", np.array([item.get(name, 0) for name in names], float), 0.0
    try:
        # formulaic makes a square matrix of the names that it is given.
        places = [place for place, name in enumerate(names) if name in str(item)]
        parsed = LinearConstraints.from_spec(item, [names[place] for place in places])
        (weights,), (target,) = parsed.constraint_matrix, parsed.constraint_values
    except FormulaicError, KeyError, ValueError, RuntimeError:
        raise InputError(
            f"Cannot read {item!r} as one linear hypothesis, such as 'a = 2 * b'. Put odd names in `backticks`. {known}"
        ) from None
    return str(item), np.bincount(np.array(places, int), weights, len(names)), target
