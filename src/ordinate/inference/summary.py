"""A fitted model as a report that reads well in a terminal and in a notebook."""

import textwrap
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from ordinate.errors import listing
from ordinate.fitting import Fit, RandomEffects, cautions_of
from ordinate.formula import INTERCEPT
from ordinate.inference import variances
from ordinate.inference.coefficients import information_criteria, parameter_tables
from ordinate.inference.tables import critical_value

_MOST_THRESHOLDS_SHOWN = 30
_MOST_DUMMIES_SHOWN = 200
_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Summary:
    """The result of `summary`. Print it, or leave it as a notebook cell's value.

    Attributes
    ----------
    title : str
        The kind of model.
    facts : dict of str to str
        The lines above the tables, such as "Formula" and "Rows".
    tables : dict of str to DataFrame
        Each table by its heading. The cells are text; `coefficients()` has the numbers.
    notes : list of str
        The remarks below the tables, which include the fit's warnings.
    """

    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]
    notes: list[str]

    def __repr__(self) -> str:
        indent = max(map(len, self.facts)) + 2
        facts = [
            textwrap.fill(text, _WIDTH, initial_indent=name.ljust(indent), subsequent_indent=" " * indent)
            for name, text in self.facts.items()
        ]
        tables = [text_table(name, table) for name, table in self.tables.items()]
        notes = [textwrap.fill(note, _WIDTH) for note in self.notes]
        return "\n\n".join([self.title, "\n".join(facts), *tables, *notes])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        facts = "".join(
            f"<tr><th {left}>{escape(k)}</th><td {left}>{escape(v)}</td></tr>" for k, v in self.facts.items()
        )
        named = [table.rename_axis(index=None, columns=name) for name, table in self.tables.items()]
        with pd.option_context("display.max_colwidth", None):
            tables = "".join(table.to_html(border=0) for table in named)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<div><p><strong>{escape(self.title)}</strong></p><table>{facts}</table>{tables}{notes}</div>"


def summarise(fit: Fit, confidence: float) -> Summary:
    settings, layout = fit.settings, fit.layout
    labels = [str(label) for label in fit.scale.labels[: _MOST_THRESHOLDS_SHOWN + 1]]
    if len(fit.scale) > _MOST_THRESHOLDS_SHOWN:
        labels = [*labels[:3], "...", f"{fit.scale.labels[-1]} ({len(fit.scale):,} levels)"]
    facts = {"Formula": fit.formula or "", "Levels": " < ".join(labels), "Model": _equation(fit)}
    facts["Rows"] = f"{fit.rows:,} used" + "".join(
        f", {count:,} left out ({reason})" for reason, count in fit.left_out.items() if count
    )
    if not np.isclose(fit.counts.sum(), fit.rows):
        facts["Rows"] += f"; total weight {fit.counts.sum():,.10g}"
    if fit.ranges:
        facts["Rows"] += f"; {fit.ranges.rows:,} given as a range"
        if sides := [
            side for side, is_open in zip(("lowest", "highest"), fit.ranges.is_open, strict=True) if is_open
        ]:
            facts["Levels"] += f"; open-ended: the {' and the '.join(sides)}"
    facts["Penalty"] = settings.penalty.description
    kind = "pseudo-log-likelihood" if fit.has_sampling_weights else "log-likelihood"
    facts["Fit"] = f"{kind} {fit.loglik:.3f}"
    if not np.isnan(criteria := information_criteria(fit)).any():
        facts["Fit"] += ", AIC {:.2f}, BIC {:.2f}".format(*criteria)
    facts["Errors"] = fit.errors.description.format(clusters=fit.clusters)
    facts["Solver"] = f"{'converged' if fit.converged else 'DID NOT CONVERGE'} in {fit.steps} steps"

    (thresholds, coefficients), tables = parameter_tables(fit, confidence), {}
    notes: list[str] = []
    if fit.random:
        tables["Random effects"], notes = _describe_random_effects(fit, fit.random)
        points = fit.random.points
        method = f"adaptive quadrature, {points} points" if points > 1 else "the Laplace approximation"
        if points > 1 and fit.random.takes_laplace:
            method += ", for the largest factor, and the Laplace approximation for the rest"
        facts["Solver"] += f", by {method}"
        facts["Model"] += ". Coefficients and thresholds are for a known group, not averaged over groups"
    is_shown = np.ones(len(coefficients), bool)
    for _, role, columns in fit.column_groups():
        if role == "features" and len(columns) > _MOST_DUMMIES_SHOWN:
            is_shown[layout.slopes.start - layout.cuts + columns[5:]] = False
            notes.append(
                f"Shown are 5 of a term's {len(columns):,} coefficients; coefficients() has them all."
            )
    coefficients = coefficients[is_shown]
    split = len(coefficients) - layout.dispersion
    ratio = "odds ratio" if fit.has_odds_ratios else ""
    if split:
        tables["Coefficients"] = format_estimates(coefficients[:split], confidence, ratio)
    if layout.dispersion:
        tables["Log of the spread"] = format_estimates(coefficients[split:], confidence, "spread ratio")
    if len(places := fit.profiles(critical_value(confidence))[:, 0]):
        named = listing(np.take(fit.parameter_names(), places.astype(int)))
        notes.append(
            f"For {named}, z, p and the interval come from the likelihood, as Wald's fail near separation."
        )
    notes += [message for message, _ in cautions_of(fit)]
    if len(thresholds) > _MOST_THRESHOLDS_SHOWN:
        notes.append(f"Shown are 9 of the {len(thresholds):,} thresholds; threshold_table() has them all.")
        thresholds = thresholds.iloc[np.linspace(0, len(thresholds) - 1, 9).round().astype(int)]
    heading = "Thresholds" if settings.thresholds == "flexible" else f"Thresholds ({settings.thresholds})"
    tables[heading] = format_estimates(thresholds, confidence)
    title = f"{'Mixed ordinal' if fit.random else 'Ordinal'} regression: {settings.family_name} family, {settings.link_name} link"
    return Summary(title, {name: text for name, text in facts.items() if text}, tables, notes)


def _describe_random_effects(fit: Fit, random: RandomEffects) -> tuple[pd.DataFrame, list[str]]:
    table = variances.variance_components(fit, random)
    cells = table[["variance", "std_dev"]].map(format_number).rename(columns={"std_dev": "std. dev."})
    cells.insert(0, "groups", table["groups"].map("{:,}".format))
    if fit.settings.family.link.variance:
        shares = table["factor"].map(variances.intraclass_correlation(fit, random))
        cells["intraclass corr."] = shares.where(table["term"] == INTERCEPT).map(format_number)
    cells.index = list(table["factor"] + ": " + table["term"])
    notes = [
        f"The variance of {name} is estimated at 0: its groups differ no more than chance would make them."
        for name in cells.index[table["variance"] == 0]
    ]
    notes += [note for groups in random.groups for note in variances.correlation_notes(random, groups)]
    return cells, notes


def format_estimates(table: pd.DataFrame, confidence: float, ratio: str = "") -> pd.DataFrame:
    """A Wald table as text, with exp(estimate) under the heading `ratio` if one is given."""
    # On plain arrays: pandas would take longer over these few cells than a small fit takes.
    columns = dict(zip(table.columns, table.to_numpy(float).T, strict=True))
    estimates = np.where(np.isfinite(columns["estimate"]), columns["estimate"], np.nan)
    cells = {"estimate": [format_number(value) or "none" for value in estimates]}
    if not np.isnan([columns["std_error"], columns["ci_low"]]).all():
        cells["std. error"] = list(map(format_number, columns["std_error"]))
        if "z" in columns:
            cells["t" if "df" in columns else "z"] = list(map(format_statistic, columns["z"]))
            if "df" in columns:
                cells["df"] = list(map(format_degrees, columns["df"]))
            cells["p"] = list(map(format_p, columns["p_value"]))
        ends = zip(map(format_number, columns["ci_low"]), map(format_number, columns["ci_high"]), strict=True)
        cells[f"{confidence * 100:g}% interval"] = [low and f"{low} to {high}" for low, high in ends]
    if ratio:
        with np.errstate(over="ignore"):
            cells[ratio] = list(map(format_number, np.exp(estimates)))
            limits = np.exp([columns["ci_low"], columns["ci_high"]]).T
        if not np.isnan(limits).all():
            cells["its interval"] = [
                "" if np.isnan(low + high) else f"{low:.4g} to {high:.4g}" for low, high in limits
            ]
    return pd.DataFrame(cells, table.index)


def format_number(value: float) -> str:
    if np.isnan(value):
        return ""
    if 1e-5 <= abs(value) < 1e-2:
        return f"{value:.6f}"
    return f"{value:.4f}" if value == 0 or 1e-2 <= abs(value) < 1e6 else f"{value:.3e}"


def format_statistic(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"


def format_degrees(value: float) -> str:
    return f"{value:,.{int(value < 100)}f}".removesuffix(".0") if np.isfinite(value) else ""


def format_p(value: float) -> str:
    return "" if np.isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def _equation(fit: Fit) -> str:
    settings, layout = fit.settings, fit.layout
    margin = "threshold[k] - score" + "[k]" * bool(layout.nominal)
    left = settings.family.equation.format(link=settings.link_name)
    right = f"({margin}) / spread" if layout.dispersion else margin
    return f"{left} = {right}; a positive coefficient means higher levels"


def text_table(name: str, table: pd.DataFrame) -> str:
    rows = [[name, *table.columns], *([f"  {label}", *cells] for label, *cells in table.itertuples())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip()
        for row in rows
    )
