"""Parquet files, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ordinate.io.reading.damage import explained
from ordinate.io.reading.header import column_names

_BATCH_CELLS = 2**21


class Parquet:
    def __init__(self, path: Path) -> None:
        import pyarrow
        from pyarrow import parquet

        with explained("a Parquet file", pyarrow.ArrowException):
            self._file = parquet.ParquetFile(path)
        names = self._file.schema_arrow.names
        self._own_names = [name for name in names if not name.startswith("__index_level_")]
        self.names, self.labels = column_names(self._own_names), [""] * len(self._own_names)

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        import pyarrow

        first, names = 1, [self._own_names[column] for column in columns]
        rows = _BATCH_CELLS // max(len(names), 8)
        with explained("a Parquet file", pyarrow.ArrowException):
            for batch in self._file.iter_batches(rows, columns=list(dict.fromkeys(names))):
                frame = batch.to_pandas(date_as_object=False, ignore_metadata=True)
                # With a null among them, long integers would be rounded to floats.
                for name in {self._own_names[column] for column in as_text if column < len(self._own_names)}:
                    if pyarrow.types.is_integer(batch[name].type):
                        frame[name] = batch[name].cast(pyarrow.string()).to_pandas().array
                for name, column in frame.items():
                    if "binary" in str(batch[name].type):
                        frame[name] = column.str.decode("utf-8", "backslashreplace")
                frame.index = pd.RangeIndex(first, first := first + batch.num_rows)
                yield frame[names]
