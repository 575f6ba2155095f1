"""Runs a function over the data a batch at a time, here or on a cluster."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd

from ordinate._utils.progress import progress
from ordinate.cli.inputs import FileFrames, open_data, openers
from ordinate.io.reading.columns import Expected


def mapped(
    arguments: Namespace, wanted: list[tuple[str, Expected]], work: Callable[[pd.DataFrame], Iterable[Any]]
) -> Iterator[Any]:
    """All that `work` yields for each batch, in the order of the rows."""
    open_data(arguments)
    if arguments.scheduler:
        from ordinate.cli import cluster

        yield from cluster.mapped(arguments, wanted, work)
        return
    with progress(arguments.command, None, True, "row") as bar:
        for opener in openers(arguments):
            for batch in FileFrames(opener, wanted):
                yield from work(batch)
                bar.update(len(batch))
