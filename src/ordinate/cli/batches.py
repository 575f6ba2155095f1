"""Runs a function over the data a batch at a time, here or on a cluster."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from ordinate._utils.progress import progress
from ordinate.cli.inputs import FileFrames, Wanted, Work, open_data, openers


def mapped(arguments: Namespace, wanted: Wanted, work: Work) -> Iterator[Any]:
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
