"""Gathers what a file says of the columns that a model uses."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

from ordinate.cli.predictors import rating_steps
from ordinate.data import (
    Codebook,
    Question,
)
from ordinate.formula import ParsedFormula
from ordinate.io.reading import TableFile


def numbered(
    arguments: Namespace,
    formula: ParsedFormula,
    file: TableFile,
    frame: pd.DataFrame,
    made: set[str],
    asked: set[str],
) -> Codebook:
    """Turns `frame`'s ratings into steps, in place. `made` are the columns of ticks, and `asked` those to stay categories."""
    steps, questions = rating_steps(frame, file.answers), {}
    for name in formula.needed_columns():
        answers = steps.get(name) or file.answers.get(name, {})
        question = Question(
            file.labels.get(name if name in made else file.find(name), ""),
            answers,
            (),
            name in made,
            name in steps and name not in file.answers,
        )
        is_stepped = name in steps and arguments.target and name != formula.target and len(answers) > 2
        if is_stepped and name not in {*asked, formula.cluster}:
            frame[name] = question.numbers(frame[name])
        if frame[name].dtype.kind in "iuf" and frame[name].notna().any():
            ends = [
                frame[name].min(),
                frame[name].max(),
                *answers.values(),
                *[1] * bool(is_stepped and name not in file.answers),
            ]
            # A scale of a few whole numbers starts at 1, whether or not anyone chose it.
            ends += [1] * bool(1 < min(ends) < max(ends) <= 7 and not np.remainder(ends, 1).any())
            question = replace(question, span=(float(min(ends)), float(max(ends))))
        questions[name] = question
    return Codebook(questions, file.non_answers.declared, arguments.keep_non_answers)
