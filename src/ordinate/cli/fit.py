"""`ordinate fit`: fits one model, prints its summary, and may save it and write a report."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils.files import replacing
from ordinate.cli.inputs import check_outputs, data_files, is_partitioned, open_data
from ordinate.cli.output import print_json
from ordinate.cli.recipe import Recipe
from ordinate.errors import InputError
from ordinate.inference import Summary


def run(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.report], data_files(arguments))
    file, kind = open_data(arguments), arguments.model
    recipe = Recipe.of(arguments, file)
    recipe.refuse_linear_options(kind)
    if is_partitioned(arguments):
        from ordinate.cli import cluster

        model = to_save = cluster.fit(recipe, file)
        frame = used = pd.DataFrame()
    else:
        recipe, frame = recipe.read(file)
        model, to_save, used = _fit(recipe, kind, frame)
    facts, summary = _describe_linear(model) if kind == "linear" else _describe_learner(recipe, model, used)
    if arguments.coverage is not None:
        summary.notes.append(
            f"A fifth of the rows was held out, to calibrate {arguments.coverage * 100:g}% intervals."
        )
    if arguments.save:
        from ordinate.io.saving.archive import save

        save(to_save, arguments.save)
    if arguments.json:
        print_json({"model": kind, "target": recipe.formula.target, "levels": model.levels_, **facts})
    else:
        print(summary)
    if arguments.report:
        from ordinate.cli.report import report

        page = report(recipe, kind, frame, model, summary, file.path.name)
        with replacing(arguments.report) as output:
            output.write(page.encode())


def _fit(recipe: Recipe, kind: str, frame: pd.DataFrame) -> tuple[Any, Any, pd.DataFrame]:
    """The model, the model to save (with its conformal calibration, if any), and the training rows."""
    if recipe.arguments.coverage is None:
        model = recipe.fit(kind, frame)
        return model, model, frame
    from ordinate.calibration import ConformalIntervals
    from ordinate.cli.validation import Folds
    from ordinate.models.calibrated import Calibrated

    if recipe.formula.weights:
        raise InputError(
            "Conformal intervals need rows that count equally, so --coverage cannot go with weights."
        )
    conformal = ConformalIntervals(recipe.arguments.coverage)
    folds = Folds(recipe, frame, 5, kind == "linear")
    train, test = folds.split(0)
    # A level that only the held-out rows have must stay in training.
    held_out = folds.frame[test & np.isin(folds.ranks, folds.ranks[train])]
    rest = frame.drop(held_out.index)
    model = recipe.fit(kind, rest)
    calibrated = Calibrated(model, conformal=conformal).fit(held_out, held_out[recipe.formula.target])
    return model, calibrated, rest


def _describe_linear(model: Any) -> tuple[dict[str, Any], Summary]:
    fit, summary = model.fit_, model.summary()
    facts = {
        "formula": model.formula,
        "family": fit.settings.family_name,
        "link": fit.settings.link_name,
        "n_rows": fit.rows,
        "rows_left_out": fit.left_out,
        "loglik": model.loglik_,
        "aic": model.aic_,
        "bic": model.bic_,
        "converged": model.converged_,
        "errors": fit.errors.name,
        "coefficients": model.coefficients(),
        "thresholds": model.threshold_table(),
        "notes": summary.notes,
    }
    if fit.random:
        facts["variance_components"] = model.variance_components().to_dict("records")
    return facts, summary


def _describe_learner(recipe: Recipe, model: Any, frame: pd.DataFrame) -> tuple[dict[str, Any], Summary]:
    from ordinate import metrics

    target, total = recipe.formula.target, len(frame)
    frame = recipe.labelled(frame)
    weight = recipe.weights(frame)
    log_loss = metrics.log_loss(frame[target], model.predict_distribution(frame), sample_weight=weight)
    loglik = -log_loss * (len(frame) if weight is None else np.sum(weight))
    lines = {
        "Target": target,
        "Levels": " < ".join(map(str, model.levels_)),
        "Columns": ", ".join(model.feature_names_in_),
        "Rows": f"{len(frame):,} used" + f", {total - len(frame):,} left out" * (total > len(frame)),
        "Fit": f"log-likelihood {loglik:.3f} on the training rows; `ordinate compare` gives held-out scores",
    }
    facts, tables = {"n_rows": len(frame), "loglik": loglik}, {}
    if recipe.arguments.model == "ensemble":
        members = model.weights_.to_frame("weight")
        members["out-of-fold RPS"] = model.scores_
        facts["members"], tables["Members"] = members, members.map("{:.4f}".format)
    return facts, Summary(type(model).__name__, lines, tables, [])
