"""Flags as the values that the library takes."""

import fnmatch
import re
from argparse import Namespace
from typing import Any

from ordinate.fitting import Sampling
from ordinate.io.reading import TableFile


def sampling_of(arguments: Namespace, file: TableFile) -> Sampling:
    names = (
        name and file.find(name)
        for name in (arguments.strata, arguments.population_size, arguments.subpopulation)
    )
    replicates = [
        own
        for each in arguments.replicate_weights or ()
        for own in fnmatch.filter(file.names, each) or [file.find(each)]
    ]
    strata, population_size, subpopulation = names
    return Sampling(strata, population_size, subpopulation, tuple(replicates), arguments.replicate_scale)


def as_terms(text: str | None, file: TableFile) -> str | None:
    """Names between commas, as the other flags take them, become a formula's terms."""
    if text is None or text.lstrip().startswith("~"):
        return text
    names = [text] if file.has(text) else [name.strip(" '\"") for name in text.split(",")]
    return "~ " + " + ".join(f"`{file.find(name)}`" for name in names) if all(map(file.has, names)) else text


def levels_of(labels: list[str] | None) -> list[Any] | None:
    """Numbers if they all look like numbers, to match the labels as the file's reader gives them."""
    if labels is None or not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", label) for label in labels):
        return labels
    values = [float(label) for label in labels]
    return [int(value) for value in values] if all(value.is_integer() for value in values) else values
