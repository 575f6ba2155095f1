"""Finds ratings whose link with the outcome rises and then falls, which one slope would hide or misstate."""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from ordinate.cli.messages import as_list
from ordinate.cli.report.charts import Bar, percent
from ordinate.cli.report.effects import FEWEST_PEOPLE, Effect
from ordinate.cli.report.subject import Subject
from ordinate.errors import InputError, OrdinateWarning
from ordinate.formula import Terms
from ordinate.inference.multiplicity import holm

_SIGNIFICANT, _LEAST_TURN = 0.001, 0.05


def turning(subject: Subject) -> dict[str, Effect]:
    """Those whose square is clearly needed, and whose shares turn. The bars are the shares as they were given."""
    recipe, rows = subject.recipe, subject.rows
    if not recipe.arguments.target or not getattr(getattr(subject.model, "fit_", None), "covariance", None):
        return {}
    squares = {
        f"\0{name}": name
        for name in recipe.formula.terms.variables()
        if (recipe.codebook[name].steps or 0) > 2
    }
    if not squares:
        return {}
    terms = replace(
        recipe.formula.terms, location=recipe.formula.terms.location + Terms.of_columns(squares).location
    )
    try:
        with warnings.catch_warnings(action="ignore", category=OrdinateWarning):
            curved = replace(recipe, formula=replace(recipe.formula, terms=terms))
            squared = pd.DataFrame({key: rows[name] ** 2 for key, name in squares.items()})
            table = curved.fit("linear", pd.concat([rows, squared], axis=1)).coefficients()
    except InputError:
        return {}
    is_curved = holm(table.loc[list(squares), "p_value"].to_numpy()) < _SIGNIFICANT
    found = {
        name: effect
        for name in np.array(list(squares.values()))[is_curved].tolist()
        if (effect := _turn(subject, name))
    }
    if found:
        print(
            f"note: One slope does not suit these ratings. Refit with --categorical {as_list(found)}",
            file=sys.stderr,
        )
    return found


def _turn(subject: Subject, name: str) -> Effect | None:
    rows = []
    for value in np.unique(subject.rows[name])[:: -1 if subject.is_backwards(name) else 1]:
        if subject.people[is_own := (subject.rows[name] == value).to_numpy()].sum() >= FEWEST_PEOPLE:
            rows.append(Bar(subject.answer(name, value), subject.followed_among(subject.rows[is_own])))
    shares = np.array([row.value for row in rows])
    for sign, word in ((1, "highest"), (-1, "lowest")) if len(rows) > 2 else ():
        at = (sign * shares).argmax()
        if (sign * (shares[at] - shares[[0, -1]])).min() > _LEAST_TURN:
            sentence = f"The share is {word} at “{rows[at].label}”, {percent(shares[at])}. These bars are the shares as given, not the model's."
            return Effect(sentence, lambda: rows)
    return None
