"""`ordinate fit`: fits one model, prints its summary, and may save it and write a report."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils.files import replacing
from ordinate.cli.inputs import check_outputs, data_files, is_partitioned, open_data
from ordinate.cli.output import print_json
from ordinate.cli.recipe import Recipe
from ordinate.errors import InputError, listing
from ordinate.inference import Summary


def run(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.report], data_files(arguments))
    file, kind = open_data(arguments), arguments.model
    recipe = Recipe.of(arguments, file)
    recipe.refuse_linear_options(kind)
    is_calibrated = arguments.coverage is not None or arguments.decode == "kappa"
    holds_out = kind != "linear" or is_calibrated or bool(arguments.report)
    if not holds_out and (arguments.group or arguments.time):
        raise InputError(
            "--group and --time choose held-out rows, and this fit has none. For errors that allow for groups, use "
            "--cluster; to leave a column out, --drop."
        )
    if is_partitioned(arguments):
        from ordinate.cli import cluster

        recipe, model = cluster.fit(recipe, file)
        frame = pd.DataFrame()
    else:
        recipe, frame = recipe.read(file, holds_out)
        model = recipe.fit(kind, frame)
        recipe, frame = recipe.inside(frame)
    to_save = model
    facts, summary = _describe_linear(model) if kind == "linear" else _describe_learner(recipe, model, frame)
    _add_steps(summary, recipe)
    if arguments.decode:
        model.decode = arguments.decode
    if is_calibrated:
        to_save, facts["holds_for"], notes = _calibrated(recipe, kind, frame, model)
        summary.notes.extend(notes)
    if arguments.save:
        from ordinate.io.saving.archive import save

        model.codebook_ = recipe.codebook
        save(to_save, arguments.save)
    if arguments.json:
        print_json({"model": kind, "target": recipe.formula.target, "levels": model.levels_, **facts})
    else:
        print(summary)
        if texts := {name: each.text for name, each in recipe.codebook.questions.items() if each.text}:
            print("\nQuestions", *(f"  {name}: {text}" for name, text in texts.items()), sep="\n")
    if arguments.report:
        from ordinate.cli.report import report

        page = report(recipe, frame, model, summary, file.path.name)
        with replacing(arguments.report) as output:
            output.write(page.encode())


def _calibrated(recipe: Recipe, kind: str, frame: pd.DataFrame, model: Any) -> tuple[Any, str, list[str]]:
    """The model with the intervals and the cuts that were asked for, whom they hold for, and notes that say so."""
    from ordinate.calibration.cuts import costs_of
    from ordinate.calibration.out_of_fold import kappa_cuts, score_shares
    from ordinate.cli.validation import Folds, held_out_of
    from ordinate.models.calibrated import Calibrated

    coverage, notes = recipe.arguments.coverage, []
    if kind == "linear":
        folds = Folds(recipe, frame, 5, True)
        held_out = folds.pooled(list(folds.predictions(kind)))
    else:
        held_out = held_out_of(recipe, model)
    holds_for, scale = held_out.holds_for, held_out.distribution.scale or model.scale_
    if recipe.arguments.decode == "kappa":
        if (cuts := kappa_cuts(held_out)) is None:
            raise InputError(
                "The held-out rows are all of one level, so kappa is undefined. Drop --decode kappa."
            )
        model.decode = costs_of(cuts, model.scale_)
        notes.append(f"Levels are decoded for kappa, which is about {cuts.kappa_:.3f} for {holds_for}.")
    if coverage is not None:
        model = Calibrated(model, conformal=score_shares(held_out).intervals(coverage, scale))
        notes.append(
            f"The {coverage * 100:g}% intervals are calibrated out of fold, and hold for {holds_for}."
        )
    return model, holds_for, notes


def _add_steps(summary: Summary, recipe: Recipe) -> None:
    """What the numbers of the ratings stand for."""
    questions, scales = recipe.codebook.questions, dict[str, list[str]]()
    for name, question in questions.items():
        if question.steps and len(answers := question.answers) > 1 and name != recipe.formula.target:
            scale = " to ".join(f"{label!r} ({answers[label]:g})" for label in question.ends)
            scales.setdefault(scale, []).append(name)
    for scale, names in scales.items():
        summary.notes.append(f"In equal steps from {scale}: {listing(names, 6)}.")


def _describe_linear(model: Any) -> tuple[dict[str, Any], Summary]:
    fit, summary = model.fit_, model.summary()
    facts = {
        "formula": model.formula,
        "family": fit.settings.family_name,
        "link": fit.settings.link_name,
        "n_rows": fit.rows,
        "rows_left_out": fit.left_out,
        "alpha": model.alpha_,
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
    from ordinate.cli.validation import held_out_of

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
        "Tuned for": held_out_of(recipe, model).holds_for,
    }
    importances = pd.Series(model.feature_importances_, model.feature_names_in_).sort_values(ascending=False)
    facts = {
        "n_rows": len(frame),
        "loglik": loglik,
        "holds_for": lines["Tuned for"],
        "importances": importances.to_dict(),
    }
    tables = {
        "Columns that move the prediction most": importances.head(10).map("{:.1%}".format).to_frame("share")
    }
    if recipe.arguments.model == "ensemble":
        members = model.weights_.to_frame("weight")
        members["out-of-fold RPS"] = model.scores_
        facts["members"], tables["Members"] = members, members.map("{:.4f}".format)
    return facts, Summary(type(model).__name__, lines, tables, [])
