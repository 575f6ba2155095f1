"""SPSS and Stata files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ordinate.errors import listing, warn
from ordinate.io.reading.damage import explained
from ordinate.io.reading.header import column_names


class Labelled:
    """SPSS and Stata. A column whose values all have labels becomes an ordered Categorical."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        import pyreadstat

        read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
        with explained("an SPSS or Stata file", pyreadstat.ReadstatError):
            self._frame, meta = read(str(path), encoding=encoding, dates_as_pandas_datetime=True)
            declared: Any = read(str(path), encoding=encoding, metadataonly=True, user_missing=True)[1]
        self._labels = meta.variable_value_labels
        for name, labels in self._labels.items():
            ranges = declared.missing_ranges.get(name, ())
            missing = {code for code in labels for ends in ranges if ends["lo"] <= code <= ends["hi"]}
            self._labels[name] = {code: label for code, label in labels.items() if code not in missing}
        self.names = column_names(list(self._frame.columns))
        self.coded: set[int] = set()
        """Columns to leave as their codes."""

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        values = {place: self._column(column, column in as_text) for place, column in enumerate(columns)}
        frame = pd.DataFrame(values, self._frame.index)
        yield frame.set_axis(frame.index + 1)

    def _column(self, place: int, wants_labels: bool) -> Any:
        column = self._frame.iloc[:, place].infer_objects()
        labels, values = self._labels.get(column.name, {}), set(column.dropna().unique())
        if place in self.coded or not labels or not values:
            return column
        if values <= set(labels) and column.dtype.kind in "iuf":
            # Codes beyond those that occur are mostly kinds of missing answer, not levels.
            lowest, highest = min(values), max(values)
            codes = sorted(code for code in labels if not isinstance(code, str) and lowest <= code <= highest)
            order = [labels[code].strip() for code in codes]
            if len(set(order)) == len(order):
                return pd.Categorical(column, codes, ordered=True).rename_categories(order)
        if len(values & set(labels)) > 2 and not wants_labels:
            warn(
                f"The values {listing(sorted(values - set(labels)), 4)} of {column.name!r} have no label, so it is read as its codes."
            )
        return column.map(lambda value: labels.get(value, value)) if wants_labels else column
