"""Does each term have the same slope at every cut?"""

import operator
import textwrap
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ordinate._utils.threads import product
from ordinate.core import MAX_DENSE_PARAMETERS, one_of
from ordinate.errors import InputError, listing
from ordinate.fitting import Fit, Training
from ordinate.formula import term_name
from ordinate.inference.hypotheses import chi_square_table, require_likelihood, wald_statistic
from ordinate.inference.summary import format_p, format_statistic, text_table
from ordinate.solver import Rows, Solution, crossed_rows, curves_run_away, estimates_of, solve

_SIGNIFICANT = 0.05
_MOST_LEVELS = 100
OVERALL = "overall"


@dataclass(frozen=True, repr=False)
class ProportionalOddsCheck:
    """The result of `proportional_odds_test`. Print it to read it.

    Attributes
    ----------
    method : str
        "brant" or "likelihood_ratio".
    table : DataFrame
        For each term and overall: statistic, df, p_value, and a note if some of it could not be tested.
    slopes : DataFrame or None
        From Brant's method only: cut, term, estimate and std_error, for each column at each cut.
    advice : str
        What to do about the result.
    """

    method: str
    table: pd.DataFrame
    slopes: pd.DataFrame | None = None

    @property
    def advice(self) -> str:
        """What to do about the result, in a sentence or two."""
        p_values = self.table["p_value"]
        if p_values.isna().all():
            return "No term could be tested. Merging sparse levels may make a test possible."
        failing = p_values.index[:-1][p_values.iloc[:-1] < _SIGNIFICANT]
        if not p_values.iloc[-1] < _SIGNIFICANT and (p_values.notna().iloc[-1] or not len(failing)):
            aside = f" Taken alone, {listing(failing)} may vary by cut." if len(failing) else ""
            if np.isnan(p_values.iloc[-1]):
                return "The terms that could be tested show no evidence against one slope for all cuts."
            return f"Taken together, the tests show no evidence against one slope for all cuts.{aside}"
        subject = "Taken together, the effects differ"
        if len(failing):
            subject = f"The effect of {listing(failing)} differs"
        return (
            f"{subject} between cuts. Large samples flag small differences, so look at the slopes by cut; "
            "if the differences matter, refit with those terms in nominal=, or try scale= or another link."
        )

    def formatted(self) -> pd.DataFrame:
        """`table` as it is printed.

        Returns
        -------
        DataFrame
            Text cells for each term and overall: chi-square, df, p and, if any row has one, note.
        """
        table = self.table
        cells = table["statistic"].map(format_statistic).to_frame("chi-square")
        cells["df"] = table["df"].astype(str)
        cells["p"] = table["p_value"].map(format_p)
        if table["note"].any():
            cells["note"] = table["note"]
        return cells

    def __repr__(self) -> str:
        title = {"brant": "Brant test", "likelihood_ratio": "Likelihood-ratio test"}[self.method]
        return f"{text_table(title, self.formatted())}\n\n{textwrap.fill(self.advice, 100)}"


def proportional_odds_test(fit: Fit, method: str | None) -> ProportionalOddsCheck:
    fit.require_no_random_effects()
    fit.require_covariance()
    layout, training = fit.layout, fit.require_training()
    own = {term: columns for term, role, columns in fit.column_groups() if role == "features"}
    spans = fit.predictor.location.spans if fit.predictor else operator.eq
    terms = {
        term_name(whole): np.concatenate([own[part] for part in own if spans(whole, part)]) for whole in own
    }
    if layout.cuts < 2 or not terms:
        raise InputError(
            "There is nothing to test: it takes 3 or more levels, and a term with one slope for all cuts."
        )
    if layout.cuts >= _MOST_LEVELS or layout.cuts * (layout.features + 1) > MAX_DENSE_PARAMETERS:
        raise InputError(
            f"This test takes at most {_MOST_LEVELS} levels and {MAX_DENSE_PARAMETERS:,} slopes by cut. Bin the outcome."
        )
    is_plain = fit.has_one_latent_variable
    method = method or ("brant" if is_plain else "likelihood_ratio")
    one_of("method", method, ("brant", "likelihood_ratio"))
    terms[OVERALL + " " * (OVERALL in terms)] = np.arange(layout.features)
    if method == "likelihood_ratio":
        require_likelihood(fit, "This test", "Use method='brant', which allows for them.")
        results = {name: _test_as_nominal(fit, training, columns) for name, columns in terms.items()}
        return ProportionalOddsCheck(method, _table(results))
    if not is_plain:
        raise InputError(
            "Brant's test and its slopes are for a cumulative model with no nominal or scale terms. Use method='likelihood_ratio', or drop them."
        )
    return _brant(fit, training.rows.dense(), terms)


def _table(results: dict[str, tuple[float, int, str]]) -> pd.DataFrame:
    table = chi_square_table({name: result[:2] for name, result in results.items()})
    return table.assign(note=[result[2] for result in results.values()])


def _test_as_nominal(fit: Fit, training: Training, columns: np.ndarray) -> tuple[float, int, str]:
    """The likelihood-ratio test of giving these columns a slope at each cut."""
    rows = training.rows.dense()
    nominal = np.hstack([part for part in (rows.nominal, rows.features[:, columns]) if part is not None])
    freed = training.refit(replace(rows, features=np.delete(rows.features, columns, 1), nominal=nominal))
    df, crossed = int((~freed.redundant).sum()) - fit.free_parameters, crossed_rows(freed)
    if not freed.converged:
        return np.nan, df, "no statistic: the fit with free slopes did not converge"
    if crossed and curves_run_away(freed):
        return np.nan, df, "no statistic: a group lacks a middle level, so its curves cross"
    note = f"free curves cross at {crossed:,} rows" if crossed else ""
    note = "separated at some cut" if freed.unidentified.size else note
    return 2 * (-freed.loss - fit.loglik), df, note


def _brant(fit: Fit, rows: Rows, terms: dict[str, np.ndarray]) -> ProportionalOddsCheck:
    """Brant (1990): one binary fit at each cut, and Wald tests that their slopes agree."""
    # With two levels the sequential family is the same model, with half the margins to compute.
    settings = replace(fit.settings, family_name="sequential", thresholds="flexible")
    width = fit.layout.features
    solutions = [solve(_above(cut, rows), settings, rows.widths) for cut in range(fit.layout.cuts)]
    slopes = np.array([estimates_of(solution).reported[1:] for solution in solutions])
    bread = block_diag(*(solution.inverse_hessian()[1:] for solution in solutions))
    margins = 2 + len(solutions) * width // 8
    if fit.errors.trusts_likelihood:
        meat = rows.total(partial(_expected_products, solutions), margins)
    else:
        meat = fit.errors.meat(rows, partial(_scores, solutions), margins)[0]
    covariance = bread @ meat @ bread.T
    known = np.isfinite(slopes)

    def agreement(columns: np.ndarray) -> tuple[float, int]:
        places = [np.flatnonzero(known[:, column]) * width + column for column in columns]
        first = np.concatenate([place[:-1] for place in places])
        second = np.concatenate([place[1:] for place in places])
        spread = covariance[second] - covariance[first]
        return wald_statistic(slopes.take(second) - slopes.take(first), spread[:, second] - spread[:, first])

    results, is_live = {}, ~fit.redundant[fit.layout.slopes]
    for name, columns in terms.items():
        statistic, df = agreement(columns)
        lost = ", ".join(np.array(fit.cut_names())[~known[:, columns[is_live[columns]]].all(1)])
        if not df:
            note = f"no statistic: separation at {lost}" if lost else "no statistic: redundant"
        elif np.isnan(statistic):
            note = "no statistic: too few clusters or rows"
        else:
            note = lost and f"skips separation at {lost}"
        results[name] = statistic, df, note
    index = pd.MultiIndex.from_product([fit.cut_names(), fit.names.features], names=["cut", "term"])
    by_cut = pd.DataFrame({"estimate": slopes.ravel(), "std_error": np.sqrt(covariance.diagonal())}, index)
    by_cut.loc[~known.ravel()] = np.nan
    return ProportionalOddsCheck("brant", _table(results), by_cut.reset_index())


def _above(cut: int, rows: Rows) -> Rows:
    return replace(rows, ranks=(rows.ranks > cut).astype(np.intp), size=2)


def _scores(solutions: list[Solution], block: Rows) -> np.ndarray:
    """Each row's gradient in all the binary fits, side by side."""
    return np.hstack(
        [
            solution.problem.likelihood.row_gradients(solution.parameters, _above(cut, block))
            for cut, solution in enumerate(solutions)
        ]
    )


def _expected_products(solutions: list[Solution], block: Rows) -> np.ndarray:
    """The covariance of the fits' gradients: answers at cuts k <= l covary by P(Y <= k) P(Y > l)."""
    likelihood = solutions[0].problem.likelihood
    link, features = likelihood.family.link, likelihood.origins.centred_features(block)
    design = np.empty((features.shape[1] + 1, len(block)))
    design[0], design[1:] = 1, -features.T
    margins = np.array([solution.parameters for solution in solutions]) @ design
    if block.offset is not None:
        margins -= block.offset
    margins, weight = margins.clip(*link.reach), block.weight_or_ones()
    if link.name == "logit":
        low = link.cdf_and_pdf(margins)[0]
        high = 1 - low
    else:
        log_pdf = link.log_pdf(margins)
        low, high = np.exp(log_pdf - link.log_sf(margins)), np.exp(log_pdf - link.log_cdf(margins))
    left = design * (low * weight)[:, None]
    right, size = (design * high[:, None]).reshape(-1, len(block)), len(design)
    upper = np.zeros((len(right), len(right)))
    for cut, part in enumerate(left):
        upper[cut * size : (cut + 1) * size, cut * size :] = product(part, right[cut * size :].T)
    # Where two fitted curves cross, their roles swap. Without this the covariance can be singular, or worse.
    if (margins[1:] < margins[:-1]).any():
        for first, second in combinations(range(len(margins)), 2):
            rows = np.flatnonzero(margins[first] > margins[second])
            change = low[second, rows] * high[first, rows] - low[first, rows] * high[second, rows]
            change *= weight[rows]
            by_fit = upper.reshape(len(margins), size, len(margins), size)
            by_fit[first, :, second] += design[:, rows] * change @ design[:, rows].T
    return np.triu(upper) + np.triu(upper, 1).T
