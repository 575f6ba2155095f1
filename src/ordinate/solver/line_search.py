"""The backtracking line search that the linear, mixed and boosted fits share."""

from collections.abc import Callable
from typing import Any

import numpy as np


def backtrack[Found](
    try_share: Callable[[Any], Found], is_good: Callable[[Found, Any], Any], tries: int
) -> tuple[Any, Found]:
    """Halve a step until it is good. Gives the share of it to take, 0 if none was good, and what the last try found.

    Where `is_good` gives an array, for many searches side by side, each entry gets a share of its own.
    """
    share: Any = 1.0
    for _ in range(tries):
        if np.all(good := is_good(found := try_share(share), share)):
            return share, found
        share = share / (2 - good)
    return share * good, found
