"""The errors and warnings that ordinate raises."""

import sys
import warnings
from collections.abc import Iterable
from itertools import islice
from typing import Any


class InputError(ValueError):
    """Raised for an argument or data that cannot be used. The message names the cause and the remedy."""


class LevelError(InputError):
    """Raised when labels have no known order, are missing, or do not fit the scale."""


class ModelFileError(InputError):
    """Raised when a model cannot be saved, or a file cannot be loaded as a model."""


class OrdinateWarning(UserWarning):
    """Issued when a result stands, with something that its reader must know."""


class SeparationWarning(OrdinateWarning):
    """Issued when some terms predict levels perfectly, so that they have no finite estimate."""


def warn(message: str, category: type[Warning] = OrdinateWarning) -> None:
    """Warn at the caller's line, however deep inside the package the cause was found."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "ordinate":
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def listing(values: Iterable[Any], most: int = 12) -> str:
    """Values as they would be typed, cut short for a message."""
    first = list(islice(values, most + 1))
    shown = [repr(value.item() if hasattr(value, "item") else value) for value in first[:most]]
    return ", ".join(shown + ["..."] * (len(first) > most))
