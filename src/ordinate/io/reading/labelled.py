"""SPSS and Stata files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ordinate.io.reading.coded import ValueLabels
from ordinate.io.reading.damage import explained
from ordinate.io.reading.header import column_names


class Labelled:
    """Columns come as their codes, and `value_labels` has their labels, by position."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        import pyreadstat

        reader: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
        read = partial(reader, str(path), encoding=encoding)
        with explained("an SPSS or Stata file", pyreadstat.ReadstatError):
            frame, meta = read(dates_as_pandas_datetime=True)
            declared = read(metadataonly=True, user_missing=True)[1].missing_ranges
            # The reader makes these a time of day, which wraps at 24 hours.
            formats = meta.original_variable_types.items()
            if timed := [name for name, kind in formats if str(kind).startswith(("TIME", "DTIME", "MTIME"))]:
                seconds = read(usecols=timed, disable_datetime_conversion=True)[0]
                frame[timed] = seconds[timed].apply(pd.to_timedelta, unit="s")
        self._frame, self.names = frame.infer_objects().set_axis(frame.index + 1), column_names(list(frame))
        self.labels = [" ".join((label or "").split()) for label in meta.column_labels]
        self.value_labels = {}
        for place, name in enumerate(frame):
            labels = {
                code: label.strip()
                for code, label in meta.variable_value_labels.get(name, {}).items()
                if isinstance(code, str) == (self._frame[name].dtype.kind == "O")
                and not any(ends["lo"] <= code <= ends["hi"] for ends in declared.get(name, ()))
            }
            if labels:
                self.value_labels[place] = ValueLabels(labels, meta.variable_measure.get(name) == "nominal")

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        yield self._frame.iloc[:, columns]
