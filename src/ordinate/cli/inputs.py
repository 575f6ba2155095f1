"""Opens the command's data, and keeps its outputs away from its inputs."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from glob import glob, has_magic
from itertools import combinations, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from ordinate._utils.files import require_writable
from ordinate.data import whole_labels
from ordinate.errors import InputError, listing
from ordinate.io.reading import TableFile
from ordinate.io.reading.columns import Expected, fold
from ordinate.io.reading.header import NoRows

_PART_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".sav", ".dta")


def reading_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("encoding", "sheet", "decimal", "dates")}


def data_files(arguments: Namespace) -> list[Path]:
    """The file; or those of the folder or glob, in order of name."""
    path = Path(arguments.data)
    if path.is_dir():
        found = [
            p
            for p in path.rglob("*")
            if p.suffix.lower() in _PART_SUFFIXES
            and not any(part.startswith((".", "_", "~$")) for part in p.relative_to(path).parts)
        ]
    elif has_magic(arguments.data) and not path.exists():
        found = [Path(name) for name in glob(arguments.data, recursive=True)]
    else:
        return [path]
    if not (found := [file for file in found if file.is_file()]):
        raise InputError(f"{arguments.data!r} holds no CSV or Parquet files.")
    # So that part 10 follows part 9.
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def is_partitioned(arguments: Namespace) -> bool:
    return bool(getattr(arguments, "scheduler", None)) or data_files(arguments) != [Path(arguments.data)]


def openers(arguments: Namespace) -> list[Callable[[], TableFile]]:
    """One for each file. Below a folder or glob, a subfolder such as site=Bern is a column."""
    found: list[Callable[[], TableFile]] = []
    fixed = list(takewhile(lambda part: not has_magic(part), Path(arguments.data).parts))
    is_remote = is_partitioned(arguments)
    for path in data_files(arguments):
        pairs = (part.split("=", 1) for part in path.parts[len(fixed) : -1] if "=" in part)
        constants = {
            name: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs
        }
        found.append(
            partial(
                TableFile,
                path.absolute() if is_remote else path,
                **reading_options(arguments),
                constants=constants,
            )
        )
    return found


def open_data(arguments: Namespace) -> TableFile:
    """The first file with rows, whose header stands for all."""
    *earlier, last = openers(arguments)
    for opener in earlier:
        with suppress(NoRows):
            return opener()
    return last()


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


def check_outputs(outputs: list[str | None], inputs: list[Any]) -> None:
    """Before any work, so that a slip costs neither data nor time."""
    written = [Path(path) for path in outputs if path]
    for path in written:
        require_writable(path)
        if any(_is_same(path, Path(source)) for source in inputs):
            raise InputError(
                f"Writing {str(path)!r} would overwrite this command's own input. Choose another name."
            )
    if any(_is_same(*pair) for pair in combinations(written, 2)):
        raise InputError("Two outputs name the same file. Give each its own.")


def _is_same(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )
