"""`ordinate evaluate`: scores a saved model from running totals, so that memory does not grow with the file."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinate.cli import batches
from ordinate.cli.inputs import open_data
from ordinate.cli.output import print_json
from ordinate.cli.saved import Unseen, codebook_of, decoding_rule, load_model, predict_where_possible
from ordinate.errors import InputError, listing, warn
from ordinate.inference import text_table
from ordinate.io.reading.non_answers import refuse_stray_codes
from ordinate.metrics.totals import ScoreTotals
from ordinate.models.base import Model

_MOST_LEVELS_SHOWN = 30


def run(arguments: Namespace) -> None:
    model, inputs = load_model(arguments.model)
    schema, known = model.schema_, model.levels_.tolist()
    target, weights = arguments.target or schema.target, arguments.weights
    if not arguments.target and getattr(getattr(model, "fit_", None), "ranges", None):
        raise InputError(
            "This model's outcome is an interval, and scores need one level for each row. Name such a column with --target."
        )
    if target is None:
        raise InputError("This model does not know the name of its outcome. Give it with --target.")
    codebook = codebook_of(model)
    if schema.target:
        # The outcome may go by another name here.
        question = codebook[schema.target]
        codebook = replace(codebook, questions={target: replace(question, text="")} | codebook.questions)
    if not weights and schema.weights and open_data(arguments, codebook, target).has(schema.weights):
        weights = schema.weights
    wanted = [(target, known), *inputs, *([(weights, "number")] if weights else [])]
    work = partial(_totals, model, arguments, decoding_rule(model, arguments.decode), bool(weights))
    totals, unusable = ScoreTotals.empty(), Unseen()
    for part, found in batches.mapped(arguments, wanted, work, codebook):
        totals += part
        unusable.add(found)
    unusable.announce()
    if not totals.rows:
        raise InputError("No row has both a label and a prediction.")
    if totals.skipped:
        warn(f"{totals.skipped:,} rows are left out for missing values.")
    tally, levels = totals.tally(), totals.scale().labels
    if unseen := [label for label in levels.tolist() if label not in known]:
        warn(
            f"The labels {listing(unseen)} were not in training. They count as new levels, with probability 0."
        )
    scores = {
        "mean_absolute_error": tally.mean_absolute_error(),
        "macro_mean_absolute_error": tally.macro_mean_absolute_error(),
        "root_mean_squared_error": tally.root_mean_squared_error(),
        "accuracy": tally.accuracy(),
        "accuracy_within_one": tally.accuracy(1),
        "quadratic_kappa": tally.quadratic_kappa(),
        "spearman": tally.spearman(),
        "ranked_probability_score": totals.ranked_probability_score(),
        "log_loss": totals.log_loss(),
    }
    if arguments.json:
        print_json({"n_rows": totals.rows, "levels": levels, **scores, "confusion_matrix": _counts(tally)})
        return
    cells = pd.DataFrame({"": {name.replace("_", " "): f"{value:.4f}" for name, value in scores.items()}})
    print(text_table(f"Scores on {totals.rows:,} rows" + f", weighted by {weights}" * bool(weights), cells))
    if len(levels) <= _MOST_LEVELS_SHOWN:
        names = list(map(str, levels))
        cells = pd.DataFrame(_counts(tally), names, names).astype(str)
        print("\n" + text_table("Confusion matrix: true \\ predicted", cells))


def _counts(tally: Any) -> np.ndarray:
    return tally.matrix().round().astype(np.int64)


def _totals(
    model: Model, arguments: Namespace, rule: Any, is_weighted: bool, batch: pd.DataFrame
) -> Iterator[tuple[ScoreTotals, list[str]]]:
    distribution, unseen = predict_where_possible(
        model, batch.iloc[:, 1 : batch.shape[1] - is_weighted], arguments
    )
    if not arguments.keep_non_answers and model.levels_.dtype.kind in "iuf":
        refuse_stray_codes(batch.iloc[:, :1], {batch.columns[0]: (model.levels_.min(), model.levels_.max())})
    kept = batch.iloc[:, 0].notna().to_numpy() & ~np.isnan(distribution.pmf[:, 0])
    weight = batch.iloc[kept, -1] if is_weighted else None
    yield (
        ScoreTotals.of(batch.iloc[kept, 0], distribution[kept], None, weight, rule, int((~kept).sum())),
        unseen,
    )
