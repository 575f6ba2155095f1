"""`ordinate compare`: cross-validates each kind of model on the same folds."""

import time
from argparse import Namespace

import numpy as np
import pandas as pd

from ordinate._utils import extras
from ordinate._utils.progress import progress
from ordinate.cli.arguments import MODELS
from ordinate.cli.inputs import is_partitioned, open_data
from ordinate.cli.output import print_json
from ordinate.cli.recipe import Recipe
from ordinate.cli.validation import BASELINE, SCORES, Folds, scores
from ordinate.core import one_of
from ordinate.errors import InputError, warn
from ordinate.inference import text_table

_NEEDS = {"linear": (), "boosting": ("lightgbm",), "mlp": (), "ensemble": ("lightgbm",)}


def run(arguments: Namespace) -> None:
    if is_partitioned(arguments):
        raise InputError(
            "compare cannot run on partitions, as the learners train in memory. Give it one file, or a sample."
        )
    kinds = _kinds(arguments)
    file = open_data(arguments)
    recipe, frame = Recipe.of(arguments, file).read(file, holds_out=True)
    recipe, frame = recipe.inside(frame)
    folds = Folds(recipe, frame, arguments.folds, linear="linear" in kinds)
    results, seconds = {}, []
    with progress("compare", (len(kinds) + 1) * (count := len(folds.splits)), True, "fit") as bar:
        for kind in (BASELINE, *kinds):
            start, found, scored = time.perf_counter(), [], 0
            for fold in folds.predictions(kind):
                found.append(scores(folds.pooled([fold])))
                scored += folds.size(fold.rows)
                bar.update()
            results[kind] = pd.DataFrame(found)
            seconds.append(f"{(time.perf_counter() - start) / count:.1f}")
    never_held_out = ~np.any([test for _, test in folds.splits], 0)
    if scored < (total := folds.size(frame) - folds.size(folds.frame[never_held_out])):
        warn(
            f"{total - scored:,} of {total:,} rows are not scored, for a missing value or a category that training lacked."
        )
    if arguments.json:
        models = {kind: table.agg(["mean", "std"]).T for kind, table in results.items()}
        levels = folds.scale.labels
        print_json(
            {
                "n_rows": scored,
                "folds": count,
                "holds_for": folds.holds_for,
                "levels": levels,
                "models": models,
            }
        )
        return
    cells = {
        name.replace("_", " "): [f"{t[name].mean():.4f} ± {t[name].std():.4f}" for t in results.values()]
        for name in SCORES
    }
    print(text_table("Model", pd.DataFrame(cells | {"seconds": seconds}, list(results))))
    best = min(results, key=lambda kind: results[kind]["ranked_probability_score"].mean())
    print(
        f"\nMean ± standard deviation over {count} folds of {scored:,} rows. Lowest ranked probability score: {best}."
        f"\nThe scores hold for {folds.holds_for}. --group and --time choose whom they are for."
    )


def _kinds(arguments: Namespace) -> list[str]:
    kinds = []
    for kind in dict.fromkeys(arguments.models or MODELS):
        try:
            extras.require(f"The {one_of('--models', kind, MODELS)} model", *_NEEDS[kind])
            kinds.append(kind)
        except extras.MissingExtra as error:
            if arguments.models:
                raise
            warn(f"Skipped. {error}")
    return kinds
