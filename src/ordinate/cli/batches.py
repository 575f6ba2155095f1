"""Runs a function over the data a batch at a time, here or on a cluster."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from ordinate._utils.progress import progress
from ordinate.cli.inputs import FileFrames, Wanted, Work, open_data, openers
from ordinate.data import Codebook


def mapped(arguments: Namespace, wanted: Wanted, work: Work, codebook: Codebook) -> Iterator[Any]:
    """All that `work` yields for each batch, in the order of the rows."""
    needed = wanted[-1][0] if wanted else None
    open_data(arguments, codebook, needed)
    files = [FileFrames(opener, wanted) for opener in openers(arguments, codebook, needed)]
    if arguments.scheduler:
        from ordinate.cli import cluster

        yield from cluster.mapped(arguments, files, work)
        return
    with progress(arguments.command, None, True, "row") as bar:
        for frames in files:
            for batch in frames:
                yield from work(batch)
                bar.update(len(batch))
