"""`ordinate predict`: writes one row of predictions for each row of the data, a batch at a time."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ordinate.cli import batches
from ordinate.cli.inputs import check_outputs, data_files
from ordinate.cli.output import require_table_format, write_tables
from ordinate.cli.saved import Unseen, codebook_of, decoding_rule, load_model, predict_where_possible
from ordinate.core import blocks
from ordinate.errors import InputError, warn
from ordinate.models.base import Model
from ordinate.models.linear.mixed_model import MixedModel


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.model, *data_files(arguments)])
    require_table_format(arguments.output)
    (model, inputs), conformal = load_model(arguments.model), None
    if arguments.interval:
        from ordinate.models.calibrated import Calibrated

        if not (isinstance(model, Calibrated) and (conformal := model.conformal)):
            raise InputError(
                "This model has no conformal calibration. Fit it with --coverage 0.9 to get intervals."
            )
    kept = list(dict.fromkeys(arguments.keep))
    work = partial(_predict, model, arguments, len(kept), decoding_rule(model, arguments.decode), conformal)
    rows, absent, unseen = 0, 0, Unseen()

    def tables() -> Iterator[pa.Table]:
        nonlocal rows, absent
        wanted = [*((name, "text") for name in kept), *inputs]
        for table, found in batches.mapped(arguments, wanted, work, codebook_of(model)):
            unseen.add(found)
            rows, absent = rows + len(table), absent + table.column(len(kept)).null_count
            yield table
        if unseen.count and absent == rows:
            raise InputError(
                f"No row can be predicted, as training lacked their values: {unseen.first[0]}. Correct them, or refit."
            )

    write_tables(tables(), arguments.output)
    unseen.announce()
    if isinstance(getattr(model, "model", model), MixedModel):
        print(
            "note: A row of a known group has that group's effect; any other is averaged over groups.",
            file=sys.stderr,
        )
    if absent:
        reason = "missing or unseen" if unseen.count else "missing"
        warn(f"{absent:,} of {rows:,} rows have {reason} values, so their predictions are empty.")


def _predict(
    model: Model, arguments: Namespace, kept: int, rule: Any, conformal: Any, batch: pd.DataFrame
) -> Iterator[tuple[pa.Table, list[str]]]:
    for rows in blocks(len(batch), len(model.levels_) // 8):
        frame = batch.iloc[rows]
        distribution, unseen = predict_where_possible(model, frame.iloc[:, kept:], arguments)
        labels, is_absent = distribution.levels, np.isnan(distribution.pmf[:, 0])
        levels = pa.array([str(label) for label in labels] if labels.dtype == object else labels)
        ranks = {"prediction": distribution.ranks(rule)}
        if conformal:
            ranks["low"], ranks["high"] = conformal.ranks(distribution)
        columns = {name: levels.take(pa.array(values, mask=is_absent)) for name, values in ranks.items()}
        for label, probability in zip(labels.tolist(), distribution.pmf.T, strict=True):
            columns[f"p_{label}"] = pa.array(probability, mask=is_absent)
        copied = {
            f"{name}_input" if name in columns else name: _copy(column)
            for name, column in frame.iloc[:, :kept].items()
        }
        yield pa.table(copied | columns), unseen


def _copy(column: pd.Series) -> pa.Array:
    return pa.array(column.astype("string") if column.dtype.kind == "O" else column, from_pandas=True)
