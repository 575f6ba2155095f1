"""Does each term have the same slope at every cut?"""

import operator
import textwrap
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ordinate.core import MAX_DENSE_PARAMETERS, one_of
from ordinate.errors import InputError, listing
from ordinate.fitting import Fit, Training
from ordinate.fitting.mixed import MAX_PARAMETERS
from ordinate.formula import term_name
from ordinate.inference.brant import SIGNIFICANT, BinaryFits
from ordinate.inference.hypotheses import chi_square_table, require_likelihood
from ordinate.inference.summary import format_degrees, format_p, format_statistic, text_table
from ordinate.solver import Rows, Solution, crossed_rows, curves_run_away
from ordinate.solver.standard_errors import BiasReduced

_MOST_LEVELS, _MOST_UNPOOLED_CUTS, _LEAST_ROWS_AT_A_LEVEL = 100, 6, 10
# More cuts than the rows can bear leave Wald's test with no power, or too great a size.
_ROWS_FOR_A_FURTHER_CUT = 80, 200
_FEWEST_IN_A_CELL = 2
OVERALL = "overall"


@dataclass(frozen=True, repr=False)
class ProportionalOddsCheck:
    """The result of `proportional_odds_test`. Print it to read it.

    Attributes
    ----------
    method : str
        "brant" or "likelihood_ratio".
    table : DataFrame
        For each term and overall: statistic, df, p_value, and a note if some of it could not be tested. Where
        Brant's test rejects, pattern says whether the cause looks like "spread" or "slopes".
    slopes : DataFrame or None
        From Brant's method only: cut, term, estimate and std_error, for each column at each cut.
    cuts : tuple of str
        The cuts that were compared: all, or up to four of a long or thinly filled scale.
    sparse : tuple of str
        The failing terms for which the levels are too sparse for `nominal=`.
    advice : str
        What to do about the result.
    """

    method: str
    table: pd.DataFrame
    slopes: pd.DataFrame | None
    cuts: tuple[str, ...]
    sparse: tuple[str, ...]

    @property
    def advice(self) -> str:
        """What to do about the result, in a few sentences."""
        terms, overall = self.table.iloc[:-1], self.table["p_value"].iloc[-1]
        p_values, notes = terms["p_value"], terms["note"]
        suspects = terms[p_values < SIGNIFICANT]
        unclear = terms.index[notes.str.contains("no statistic|separat") & ~notes.str.contains("redundant")]
        unclear = unclear.difference(suspects.index, sort=False)
        # One term can be evidence enough, at a level that allows for their number.
        if differs := overall < SIGNIFICANT or (p_values * p_values.count() < SIGNIFICANT).any():
            sentences = self._remedies(suspects)
        elif len(unclear) or np.isnan(overall):
            clear = terms.index[p_values >= SIGNIFICANT].difference(unclear, sort=False)
            sentences = ["This check is incomplete."]
            sentences += [f"One slope for all cuts fits {listing(clear)}."] * bool(len(clear))
        else:
            sentences = ["Taken together, the tests show no evidence against one slope for all cuts."]
        if len(suspects) and not differs:
            sentences.append(f"Taken alone, {listing(suspects.index)} may vary by cut.")
        if len(few := unclear[notes[unclear].str.contains("too few")]):
            sentences.append(
                f"There are too few clusters or rows to test {listing(few)}; look at the slopes by cut."
            )
        if len(thin := unclear.difference(few, sort=False)):
            sentences.append(
                f"{listing(thin)} could not be tested at every cut, as some of its values do not reach every level. "
                "For a full test, merge sparse levels or categories until each category has rows at each level."
            )
        return " ".join(sentences)

    def _remedies(self, suspects: pd.DataFrame) -> list[str]:
        subject = (
            f"The effect of {listing(suspects.index)} differs"
            if len(suspects)
            else "Taken together, the effects differ"
        )
        sentences = [
            f"{subject} between cuts. Large samples flag small differences, so judge their size first."
        ]
        is_spread = suspects["pattern"] == "spread"
        if is_spread.any():
            sentences.append(
                f"The slopes of {listing(suspects.index[is_spread])} change steadily along the scale, as a "
                "difference in spread makes them: refit with that in scale=."
            )
        others = suspects.index[~is_spread]
        if len(free := others.difference(self.sparse, sort=False)):
            sentences.append(f"For a slope at each cut, refit with {listing(free)} in nominal=.")
        if len(thin := others.intersection(self.sparse, sort=False)):
            sentences.append(
                f"The levels are too sparse for {listing(thin)} to have a slope at each cut. Merge them into a few, "
                "with rows of every group at each, and then use nominal=."
            )
        return sentences + ["No one term stands out, so try another link."] * (not len(suspects))

    def formatted(self) -> pd.DataFrame:
        """`table` as it is printed.

        Returns
        -------
        DataFrame
            Text cells for each term and overall: chi-square, df, p and, if any row has one, pattern and note.
        """
        table = self.table
        cells = table["statistic"].map(format_statistic).to_frame("chi-square")
        cells["df"] = table["df"].astype(str)
        if "df_residual" in table:
            cells["residual df"] = table["df_residual"].map(format_degrees)
        cells["p"] = table["p_value"].map(format_p)
        return cells.join(table[[name for name in ("pattern", "note") if table[name].any()]])

    def __repr__(self) -> str:
        title = {"brant": "Brant test", "likelihood_ratio": "Likelihood-ratio test"}[self.method]
        return f"{text_table(title, self.formatted())}\n\n{textwrap.fill(self.advice, 100)}"


def proportional_odds_test(fit: Fit, method: str | None) -> ProportionalOddsCheck:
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
    is_plain = fit.has_one_latent_variable and not fit.random and not fit.has_ranges
    method = one_of(
        "method", method or ("brant" if is_plain else "likelihood_ratio"), ("brant", "likelihood_ratio")
    )
    _require_method(fit, method)
    whole = rows = training.rows.dense()
    cuts = np.arange(layout.cuts)
    # Only a cumulative model stays the same model when levels are merged.
    if method == "brant" or (fit.settings.family.is_ordered and fit.settings.thresholds == "flexible"):
        rows, cuts = _pooled(fit, whole)
    if len(cuts) >= _MOST_LEVELS or len(cuts) * (layout.features + 1) > MAX_DENSE_PARAMETERS:
        raise InputError(
            f"This test takes at most {_MOST_LEVELS} levels and {MAX_DENSE_PARAMETERS:,} slopes by cut. Bin the outcome."
        )
    terms[OVERALL + " " * (OVERALL in terms)] = np.arange(layout.features)
    if method == "brant":
        fits = BinaryFits(fit, rows, cuts)
        thin = {
            name
            for name, columns in terms.items()
            if _group_counts(rows, columns)[:, 1:-1].min(initial=_FEWEST_IN_A_CELL) < _FEWEST_IN_A_CELL
        }
        table, slopes = fits.tests(terms, thin | {list(terms)[-1]} if thin else thin), fits.by_cut()
    else:
        base = replace(training.solution, loss=-fit.loglik)
        if rows is not whole:
            base = training.with_random_effects(rows, training.refit(rows))
        results = {name: _test_as_nominal(training, rows, base, columns) for name, columns in terms.items()}
        table, slopes = chi_square_table({name: result[:2] for name, result in results.items()}), None
        table = table.assign(pattern="", note=[result[2] for result in results.values()])
    suspects = table.index[:-1][table["p_value"].iloc[:-1] < SIGNIFICANT]
    sparse = tuple(
        name for name in suspects if rows is not whole or _lacks_a_middle_level(whole, terms[name])
    )
    return ProportionalOddsCheck(
        method, table, slopes, tuple(np.array(fit.cut_names())[cuts].tolist()), sparse
    )


def _require_method(fit: Fit, method: str) -> None:
    if isinstance(fit.errors, BiasReduced):
        raise InputError(
            "This test is for maximum-likelihood estimates. Run it on the fit without bias_reduction."
        )
    if not fit.has_one_latent_variable and not fit.errors.trusts_likelihood:
        raise InputError(
            "Under sampling weights, class weights or clusters, this test is for a cumulative model with no nominal "
            "or scale terms. Run it on that model."
        )
    if method == "brant" or not fit.errors.trusts_likelihood:
        fit.require_no_ranges("Brant's test")
    if method == "likelihood_ratio":
        require_likelihood(fit, "This test", "Use method='brant', which allows for them.")
    elif not fit.has_one_latent_variable or fit.random:
        raise InputError(
            "Brant's test and its slopes are for a cumulative model with no nominal, scale or random terms. "
            "Use method='likelihood_ratio', or drop them."
        )


def _test_as_nominal(
    training: Training, rows: Rows, base: Solution, columns: np.ndarray
) -> tuple[float, int, str]:
    """The likelihood-ratio test of giving these columns a slope at each cut."""
    nominal = np.hstack([part for part in (rows.nominal, rows.features[:, columns]) if part is not None])
    freed = training.refit(
        rows := replace(rows, features=np.delete(rows.features, columns, 1), nominal=nominal)
    )
    df = int((~freed.redundant).sum() - (~base.redundant).sum())
    if freed.converged and curves_run_away(freed):
        return np.nan, df, "no statistic: a group lacks a middle level, so its curves cross"
    if training.mixed and len(freed.parameters) > MAX_PARAMETERS:
        return np.nan, df, f"no statistic: past {MAX_PARAMETERS} parameters"
    if not freed.converged or not (freed := training.with_random_effects(rows, freed)).converged:
        return np.nan, df, "no statistic: the fit with free slopes did not converge"
    crossed = crossed_rows(freed)
    note = f"free curves cross at {crossed:,} rows" if crossed else ""
    note = "separated at some cut" if freed.unidentified.size else note
    return 2 * (base.loss - freed.loss), df, note


def _pooled(fit: Fit, rows: Rows) -> tuple[Rows, np.ndarray]:
    """A long scale at a few evenly filled levels, and the places of the cuts that remain.

    Neighbouring cuts say nearly the same, so each further one would only dilute the test.
    """
    count = 2 + sum(fit.counts.sum() >= least for least in _ROWS_FOR_A_FURTHER_CUT)
    is_short = fit.layout.cuts <= _MOST_UNPOOLED_CUTS and fit.counts.mean() >= _LEAST_ROWS_AT_A_LEVEL
    if is_short or fit.layout.cuts <= count:
        return rows, np.arange(fit.layout.cuts)
    below = fit.counts.cumsum()[:-1] / fit.counts.sum()
    # Where one level holds most rows, the cuts are spread over the others.
    low, high = (end * (end > 1 / (count + 1)) for end in (below[0], 1 - below[-1]))
    share = low + (1 - high - low) * np.arange(1, count + 1) / (count + 1)
    cuts: list[int] = []
    for target in share:
        cuts.append(next(cut for cut in np.argsort(abs(below - target), kind="stable") if cut not in cuts))
    return rows.merged_at(np.sort(cuts)), np.sort(cuts)


def _group_counts(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """Each group's weight at each level, (G, K), if the columns make groups; else with no rows."""
    groups = pd.factorize(rows.features[:, columns] @ np.sqrt(np.arange(2, len(columns) + 2) + np.pi))[0]
    if (count := groups.max() + 1) > len(columns) + 1:
        return np.zeros((0, rows.size))
    return np.bincount(groups * rows.size + rows.ranks, rows.weight, count * rows.size).reshape(count, -1)


def _lacks_a_middle_level(rows: Rows, columns: np.ndarray) -> bool:
    """Whether the columns make groups, of which one skips a level: `nominal=` then has no estimate."""
    return bool((np.diff((_group_counts(rows, columns) > 0) * 1, prepend=0) == 1).sum(1).max(initial=0) > 1)
