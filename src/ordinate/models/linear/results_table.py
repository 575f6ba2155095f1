"""`ordinate.results_table`: one or several models as a table for a paper."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, Literal

import numpy as np
import pandas as pd

from ordinate.core import one_of
from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.inference.tables import scope_of
from ordinate.models.linear.base import LinearModel
from ordinate.models.linear.pooled import Pooled

Fitted = LinearModel | Pooled
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "\u00d7": r"$\times$",
}
_LATEX |= {mark: f"${mark}$" for mark in "<>|"} | {mark: f"\\{mark}" for mark in "&%$#_{}"} | {"[": "{[}"}


def results_table(
    models: Fitted | Sequence[Fitted] | Mapping[str, Fitted],
    format: Literal["markdown", "latex", "html"] = "markdown",
    *,
    labels: Mapping[str, str] | None = None,
    level: float = 0.95,
) -> str:
    """Set models side by side, with odds ratios where their slopes are log-odds, and else with coefficients.

    Parameters
    ----------
    models : a linear or pooled model, a list of them, or a dict of them by heading
    format : {"markdown", "latex", "html"}
        The LaTeX needs the package booktabs.
    labels : dict, optional
        The words to show for some variables.
    level : float
        The confidence of the intervals, between 0 and 1.

    Returns
    -------
    str

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ vote", ordinate.datasets.load_election_survey())
    >>> results_table(model, labels={"vote": "Vote"}).splitlines()[2][:12]
    '| Vote: Dole'
    """
    write = {"markdown": _markdown, "latex": _latex, "html": _html}[
        one_of("format", format, ("markdown", "latex", "html"))
    ]
    if not isinstance(models, Mapping):
        several = list(models) if isinstance(models, Sequence) else [models]
        models = {f"Model {place}" * (len(several) > 1): model for place, model in enumerate(several, 1)}
    if not models or not all(isinstance(model, Fitted) for model in models.values()):
        raise InputError("Give one or more models from ordinate.fit, OrdinalRegression or ordinate.pool.")
    # a:b and b:a are one row, spelled as it first came.
    spelled: dict[tuple[str, ...], str] = {}
    parts = [_cells(name, model, level) for name, model in models.items()]
    parts = [
        part.rename(lambda term: spelled.setdefault(tuple(sorted(term.split(":"))), term)) for part in parts
    ]
    cells = pd.concat(parts, axis=1).fillna("")
    rows = [[_in_words(term, labels or {}), *own] for term, *own in cells.itertuples()]
    fits = list(map(_fit_of, models.values()))
    sizes = [f"{fit.rows if fit.has_sampling_weights else fit.counts.sum():,.0f}" for fit in fits]
    return write([["Term", *cells.columns], *rows, ["N", *(cell for size in sizes for cell in (size, ""))]])


def _fit_of(model: Fitted) -> Fit:
    return (model.models[0] if isinstance(model, Pooled) else model).fit_


def _cells(name: str, model: Any, confidence: float) -> pd.DataFrame:
    if (fit := _fit_of(model)).has_odds_ratios:
        table, kind = model.odds_ratios(confidence).rename(columns={"odds_ratio": "estimate"}), "Odds ratio"
    else:
        table, kind = model.coefficients(confidence), "Coefficient"
    estimates, p_values = [], []
    for row in table.itertuples():
        # A slope for one year or one dollar needs more digits to show its interval.
        width = row.ci_high - row.ci_low
        digits = int(np.clip(1 - np.floor(np.log10(width)), 2, 8)) if 0 < width < np.inf else 2
        interval = "" if np.isnan(width) else f" ({row.ci_low:.{digits}f} to {row.ci_high:.{digits}f})"
        estimates.append(("none" if np.isnan(row.estimate) else f"{row.estimate:.{digits}f}") + interval)
        p_values.append(
            "" if np.isnan(row.p_value) else "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
        )
    family = fit.settings.family_name
    kind += f", {family}" * (family != "cumulative")
    kind += f" {scope_of(fit, is_averaged=False)}".rstrip()
    heading = f"{name}: {kind.lower()}" if name else kind
    return pd.DataFrame({f"{heading} ({confidence * 100:g}% CI)": estimates, "p": p_values}, table.index)


def _in_words(term: str, labels: Mapping[str, str]) -> str:
    """ "C(race)[T.2]:age" is "race: 2 x age"."""
    prefix, term = ("Spread: ", term[7:]) if term.startswith("scale: ") else ("", term)
    term, at, cut = term.partition(" @ ")
    parts = []
    for factor in re.split(r":(?![^\[]*\])", term):
        found = re.fullmatch(r"(?:C\((.+?)(?:,.*)?\)|(.+?))\[(?:T\.)?(.*)\]", factor)
        name = (found[1] or found[2] if found else factor).replace("`", "")
        parts.append(labels.get(name, name) + (f": {found[3]}" if found else ""))
    return prefix + " \u00d7 ".join(parts) + f", at {cut}" * bool(at)


def _markdown(rows: list[list[str]]) -> str:
    lines = [
        [re.sub(r"([\\`*_|\[\]&$]|<(?!\d))", r"\\\1", " ".join(cell.split())) for cell in row] for row in rows
    ]
    lines.insert(1, [":--", *["--:"] * (len(rows[0]) - 1)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _latex(rows: list[list[str]]) -> str:
    head, *body, foot = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in rows
    )
    start = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join(
        [start, r"\toprule", head, r"\midrule", *body, r"\midrule", foot, r"\bottomrule", r"\end{tabular}"]
    )


def _html(rows: list[list[str]]) -> str:
    head, *body = (
        "<tr>" + "".join(f"<{kind}>{escape(cell)}</{kind}>" for cell in row) + "</tr>"
        for row, kind in zip(rows, ["th", *["td"] * len(rows)], strict=False)
    )
    return "\n".join(["<table>", f"<thead>{head}</thead>", "<tbody>", *body, "</tbody>", "</table>"])
