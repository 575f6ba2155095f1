"""Runs a function over the data a batch at a time, here or on a cluster."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinate.cli.inputs import open_data, openers
from ordinate.errors import InputError, listing
from ordinate.frames import whole_labels
from ordinate.progress import progress
from ordinate.reading import TableFile
from ordinate.reading.columns import Expected, fold
from ordinate.reading.header import NoRows


@dataclass(frozen=True)
class FileFrames:
    """A file that is read afresh, a batch at a time, whenever it is gone through."""

    open: Callable[[], TableFile]
    wanted: list[tuple[str, Expected]]
    target: str | None = None
    names: list[str] | None = None
    """If given, the file may have no other columns."""

    def __iter__(self) -> Iterator[pd.DataFrame]:
        try:
            file = self.open()
        except NoRows:
            return
        if self.names and (extra := set(map(fold, file.names)) - set(map(fold, self.names))):
            raise InputError(
                f"{file.path.name} has the columns {listing(extra)}, which the first file lacks. Use --formula to choose."
            )
        for batch in file.batches(self.wanted):
            yield batch.assign(**{self.target: whole_labels(batch[self.target])}) if self.target else batch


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
