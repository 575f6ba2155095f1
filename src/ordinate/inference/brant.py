"""Brant (1990): one binary fit at each cut, and Wald tests that their slopes agree."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, null_space

from ordinate._utils.threads import product
from ordinate.fitting import Fit
from ordinate.inference.hypotheses import wald_statistic, wald_tests
from ordinate.solver import NO_BAND, Jackknife, Moves, Rows, Solution, estimates_of, solve

SIGNIFICANT = 0.05


class BinaryFits:
    """Of `rows`, whose cuts are those of the fit at the places `cuts`."""

    def __init__(self, fit: Fit, rows: Rows, cuts: np.ndarray) -> None:
        # With two levels the sequential family is the same model, with half the margins to compute.
        settings = replace(fit.settings, family_name="sequential", thresholds="flexible")
        solutions = [solve(_above(cut, rows), settings, rows.widths) for cut in range(len(cuts))]
        estimates = [estimates_of(each, (NO_BAND, np.zeros((len(each.parameters), 0)))) for each in solutions]
        self.fit, self.names, self.thresholds = fit, np.array(fit.cut_names())[cuts], fit.parameters[cuts]
        self.slopes = np.array([each.parameters[1:] for each in estimates])
        self.known = np.array([np.isfinite(each.reported[1:]) for each in estimates])
        self.ranges = solutions[0].ranges[1:]
        self.unidentified = [each.covariance.unidentified[1:] for each in estimates if each.covariance]
        self.covariance, self.degrees = _uncertainty(fit, rows, solutions)
        self._rows, self._solutions, self._own = rows, solutions, None
        if (mixing := solutions[0].problem.likelihood.origins.mixing) is not None:
            raw, slopes = (
                np.kron(np.eye(len(cuts)), mixing),
                np.concatenate([each.parameters[1:] for each in solutions]),
            )
            self._own, self.covariance = (raw, slopes, self.covariance), raw @ self.covariance @ raw.T

    def by_cut(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([self.names, self.fit.names.features], names=["cut", "term"])
        table = pd.DataFrame(
            {"estimate": self.slopes.ravel(), "std_error": np.sqrt(self.covariance.diagonal())}, index
        )
        table.loc[~self.known.ravel()] = np.nan
        return (table.assign(df=self.degrees.ravel()) if self.fit.reference else table).reset_index()

    def tests(self, terms: dict[str, np.ndarray], thin: set[str]) -> pd.DataFrame:
        """In `thin` terms, some group has hardly a row at some middle level."""
        is_live = ~self.fit.redundant[self.fit.layout.slopes]
        terms = {name: columns[is_live[columns]] for name, columns in terms.items()}
        constant = np.ones((1, len(self.names)))
        # A difference in spread makes the slopes a straight line in the thresholds.
        line = np.vstack([constant, self.thresholds - self.thresholds.mean()])
        table, beyond_line = (self._departures(terms, shapes, thin) for shapes in (constant, line))
        notes = []
        for name, columns in terms.items():
            lost = ", ".join(self.names[~self.known[:, columns].all(1)])
            if not table.loc[name, "df"]:
                notes.append(f"no statistic: separation at {lost}" if lost else "no statistic: redundant")
            elif np.isnan(table.loc[name, "statistic"]):
                notes.append("no statistic: too few clusters or rows")
            else:
                notes.append(lost and f"skips separation at {lost}")
        pattern = np.where(beyond_line["p_value"] < SIGNIFICANT, "slopes", "spread")
        pattern = np.where(beyond_line["p_value"].isna(), "slopes or spread", pattern)
        return table.assign(pattern=np.where(table["p_value"] < SIGNIFICANT, pattern, ""), note=notes)

    def _departures(self, terms: dict[str, np.ndarray], shapes: np.ndarray, thin: set[str]) -> pd.DataFrame:
        """Tests that each column's slopes by cut are a mixture of the rows of `shapes`."""
        tests, degrees, (cuts, width) = {}, [], self.slopes.shape
        for name, columns in terms.items():
            places, units = (
                (np.arange(cuts)[:, None] * width + columns).ravel(),
                np.tile(self.ranges[columns], cuts),
            )
            if self.known[:, columns].all():
                contrasts = np.kron(null_space(shapes).T, np.eye(len(columns)))
            else:
                # Only contrasts that separation leaves finite, whichever category is the reference.
                open_ended = block_diag(*(each[columns].T for each in self.unidentified)) * units
                contrasts = null_space(np.vstack([np.kron(shapes, np.eye(len(columns))), open_ended]), 1e-6).T
            contrasts = contrasts * units
            tests[name] = self._statistic(
                contrasts, places, name in thin and self.fit.errors.trusts_likelihood
            )
            degrees.append(self.degrees.take(places)[(abs(contrasts) > 1e-6 * units).any(0)])
        return wald_tests(tests, degrees, self.fit.reference)

    @cached_property
    def _null_covariance(self) -> np.ndarray:
        """Under the ordinal fit. The binary fits' own has no room for a group's rows at a level where it has none."""
        slopes, size = self.fit.parameters[self.fit.layout.slopes], len(self._solutions[0].parameters)
        origin = self._solutions[0].problem.likelihood.origins.features @ slopes
        null = [
            replace(each, parameters=np.append(cut - origin, slopes))
            for each, cut in zip(self._solutions, self.thresholds, strict=True)
        ]
        meat = self._rows.total(partial(_expected_products, null), 2 + len(null) * size // 8)
        units = np.sqrt(meat.diagonal()) + 1e-100
        meat = meat / units / units[:, None]
        owns = (slice(start, start + size) for start in range(0, len(meat), size))
        bread = block_diag(
            *((np.linalg.pinv(meat[own, own], 1e-11, hermitian=True) / units[own, None])[1:] for own in owns)
        )
        return bread @ meat @ bread.T

    def _statistic(self, contrasts: np.ndarray, places: np.ndarray, is_thin: bool) -> tuple[float, int]:
        slopes, covariance = self.slopes.take(places), self.covariance[np.ix_(places, places)]
        if self._own is not None:
            # The raw slopes of nearly dependent columns covary too closely to test, so take the solver's own.
            (raw, slopes, covariance), units = self._own, np.tile(self.ranges, len(self.names))
            contrasts = np.linalg.qr((contrasts @ raw[places] / units).T)[0].T * units
        elif is_thin:
            covariance = self._null_covariance[np.ix_(places, places)]
        return wald_statistic(contrasts @ slopes, contrasts @ covariance @ contrasts.T)


def _uncertainty(fit: Fit, rows: Rows, solutions: list[Solution]) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of all the fits' slopes, and their degrees of freedom by cut."""
    if fit.reference:
        rows = rows if rows.cluster is not None else replace(rows, cluster=np.arange(len(rows)))
        found = [Jackknife.of(each).over_clusters(_above(cut, rows)) for cut, each in enumerate(solutions)]
        moves = np.hstack([moves[:, 1:] for moves, *_ in found])
        moves, degrees = fit.errors.combined(moves), [Moves.of(*each[:2]).degrees()[1:] for each in found]
        return moves.T @ moves, np.minimum(degrees, fit.errors.most_degrees)
    bread = block_diag(*(solution.inverse_hessian()[1:] for solution in solutions))
    margins = 2 + len(bread) // 8
    if fit.errors.trusts_likelihood:
        meat = rows.total(partial(_expected_products, solutions), margins)
    else:
        meat = fit.errors.meat(rows, partial(_scores, solutions), margins)[0]
    return bread @ meat @ bread.T, np.full((len(solutions), fit.layout.features), np.inf)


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
