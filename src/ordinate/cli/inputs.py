"""Opens the command's data, and keeps its outputs away from its inputs."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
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
from ordinate.data import Codebook, fold, whole_labels
from ordinate.errors import InputError, listing
from ordinate.io.reading import TableFile
from ordinate.io.reading.columns import Expected
from ordinate.io.reading.header import NoRows

Wanted = list[tuple[str, Expected]]
"""The columns to read, in order, each with the type or the categories that it is to have."""
Work = Callable[[pd.DataFrame], Iterable[Any]]

_PART_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".sav", ".dta")
_READING_OPTIONS = ("encoding", "sheet", "decimal", "dates", "header_rows", "keep_non_answers")
_HIVE_MISSING = "__HIVE_DEFAULT_PARTITION__"


def data_files(arguments: Namespace) -> list[Path]:
    """The file; or those of the folder or glob, in order of name."""
    path = Path(arguments.data)
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_data(file.relative_to(path))]
    elif has_magic(arguments.data) and not path.exists():
        found = [Path(name) for name in glob(arguments.data, recursive=True)]
    else:
        return [path]
    if not (found := [file for file in found if file.is_file()]):
        raise InputError(f"{arguments.data!r} holds no CSV or Parquet files.")
    # So that part 10 follows part 9.
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _is_data(path: Path) -> bool:
    """Hidden files, writers' bookkeeping such as _SUCCESS, and Office's lock files are not."""
    is_hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return path.suffix.lower() in _PART_SUFFIXES and not is_hidden


def is_partitioned(arguments: Namespace) -> bool:
    return bool(arguments.scheduler) or data_files(arguments) != [Path(arguments.data)]


def openers(
    arguments: Namespace, codebook: Codebook | None = None, needed: str | None = None
) -> list[Callable[[], TableFile]]:
    """A function that opens each file, here or on a worker. A subfolder such as site=Bern becomes a column."""
    found: list[Callable[[], TableFile]] = []
    fixed = list(takewhile(lambda part: not has_magic(part), Path(arguments.data).parts))
    options = {name: getattr(arguments, name) for name in _READING_OPTIONS}
    options |= {
        "missing": _by_column(arguments.missing),
        "codebook": codebook,
        "needed": needed or _outcome(arguments),
    }
    is_remote = is_partitioned(arguments)
    for path in data_files(arguments):
        pairs = (part.split("=", 1) for part in path.parts[len(fixed) : -1] if "=" in part)
        constants = {name: "" if value == _HIVE_MISSING else unquote(value) for name, value in pairs}
        where = path.absolute() if is_remote else path
        found.append(partial(TableFile, where, **options, constants=constants))
    return found


def _by_column(entries: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for column, _, value in (entry.rpartition("=") for entry in entries):
        found.setdefault(column.strip(), []).append(value.strip())
    return found


def _outcome(arguments: Namespace) -> str:
    left = (getattr(arguments, "formula", None) or "").partition("~")[0].strip()
    left = left.removeprefix("interval(").partition(",")[0] if left.startswith("interval(") else left
    return getattr(arguments, "target", None) or left.strip("` ")


def open_data(arguments: Namespace, codebook: Codebook | None = None, needed: str | None = None) -> TableFile:
    """The first file with rows, whose header stands for all."""
    *earlier, last = openers(arguments, codebook, needed)
    for opener in earlier:
        with suppress(NoRows):
            return opener()
    return last()


@dataclass(frozen=True)
class FileFrames:
    """A file that is read afresh, a batch at a time, whenever it is gone through."""

    open: Callable[[], TableFile]
    wanted: Wanted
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
    """Refuses outputs that are unwritable or would overwrite a file in use, before any time is spent."""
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
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
