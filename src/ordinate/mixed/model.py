"""The model that `ordinate.fit` returns for a formula with random terms."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from itertools import combinations
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError, listing
from ordinate.frames import as_frame
from ordinate.linear.inference.response import normal_rule
from ordinate.linear.model import FormulaModel, aligned
from ordinate.linear.summary import Summary, format_number
from ordinate.linear.tables import critical_value
from ordinate.linear.terms import INTERCEPT
from ordinate.links import LINKS
from ordinate.mixed.fitting import MixedProblem
from ordinate.mixed.groups import GroupEffects
from ordinate.model import Schema


class MixedModel(FormulaModel):
    """A fitted cumulative link mixed model. `ordinate.fit` makes it.

    Coefficients compare rows within a group. `predictions`, `average_predictions` and `marginal_effects`
    average over the random effects, so they describe the population.

    Examples
    --------
    >>> import ordinate
    >>> jobs = ordinate.datasets.load_job_durations()
    >>> model = ordinate.fit("duration ~ log(compounds) + (1 | protocol)", jobs)
    >>> model.variance_components().shape, model.group_effects().shape
    ((1, 6), (14, 7))
    """

    _problem: MixedProblem | None = None

    def __init__(
        self,
        formula: Any,
        target: Any,
        weights: Any,
        predictor: Any,
        estimates: Any,
        left_out: Any,
        groups: list[GroupEffects],
        points: int,
        problem: MixedProblem | None = None,
    ) -> None:
        super().__init__(formula, target, weights, predictor, estimates, left_out)
        self._groups, self._points, self._problem = groups, points, problem

    @property
    def schema_(self) -> Schema:
        schema, groups = super().schema_, {}
        for effects in self._groups:
            for name, labels in zip(effects.variables, effects.labels, strict=True):
                groups[name] = "date" if isinstance(labels[0], pd.Timestamp) else list(dict.fromkeys(labels))
        return schema._replace(inputs=groups | (schema.inputs or {}))

    def _distribution(self, data: Any, *, marginal: bool = False) -> OrdinalDistribution:
        """Probabilities (N, K): given its effects for a group seen in training, else averaged over them.

        With `marginal`, every group is taken as new, and the grouping columns are not needed.
        """
        estimates, scale = self._estimates, self._estimates.scale
        frame, complete = self._complete(as_frame(data))
        if not len(frame):
            return OrdinalDistribution(np.full((len(complete), len(scale)), np.nan), scale)
        inputs = self._predictor.matrices(frame)
        assert inputs.random is not None
        score, variance = self._linear_parts(inputs)[0], np.zeros(len(frame))
        for groups in self._groups:
            columns = inputs.random[:, groups.places]
            found = np.full(len(frame), -1) if marginal else self._find(groups, frame)
            score = score + np.where(found < 0, 0, (columns * groups.effects[found]).sum(1))
            variance += np.where(found < 0, ((columns @ self._root()[groups.places]) ** 2).sum(1), 0)
        pmf, new = estimates.distribution(score).pmf, variance > 0
        if new.any():
            deviation = np.sqrt(variance[new])
            pmf[new] = sum(
                w * estimates.distribution(score[new] + node * deviation).pmf
                for node, w in normal_rule(deviation)
            )
        return OrdinalDistribution(aligned(pmf, complete), scale)

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        return self._distribution(X, **options).decode(rule)

    def variance_components(self) -> pd.DataFrame:
        """For each factor and random term: groups, variance, std_dev, and the std_error of std_dev."""
        root, rows = self._root(), []
        for groups in self._groups:
            for name, place in zip(groups.names, groups.places, strict=True):
                deviation, gradient = np.linalg.norm(root[place]), np.zeros_like(root)
                gradient[place] = root[place] / (deviation or 1)
                jacobian = np.append(0 * self._estimates.parameters, gradient)[None]
                error = (
                    np.sqrt(self._estimates.require_covariance().variances(jacobian)[0])
                    if deviation
                    else np.nan
                )
                rows.append((groups.name, name, len(groups.effects), deviation**2, deviation, error))
        return pd.DataFrame(rows, columns=["factor", "term", "groups", "variance", "std_dev", "std_error"])

    def random_covariance(self, factor: str | None = None) -> pd.DataFrame:
        """The covariance matrix of one factor's random terms; by default the first's."""
        groups = self._factor(factor)
        root = self._root()[groups.places]
        return pd.DataFrame(root @ root.T, groups.names, groups.names)

    def intraclass_correlation(self) -> pd.Series:
        """Each random intercept's share of the latent variance, where any random slopes' variables are 0."""
        link = self._estimates.settings.link
        if (noise := LINKS[link].variance) is None:
            raise InputError(
                f"The {link} link's noise has no variance, so there is no intraclass correlation."
            )
        table = self.variance_components()
        variances = table[table["term"] == INTERCEPT].set_index("factor")["variance"]
        return (variances / (variances.sum() + noise)).rename("intraclass_correlation")

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's conditional mode: factor, group, term, estimate, std_error, ci_low, ci_high."""
        tables = []
        for groups in self._groups:
            labels = (
                groups.labels[0]
                if len(groups.labels) == 1
                else [":".join(map(str, key)) for key in zip(*groups.labels, strict=True)]
            )
            for name, estimate, error in zip(groups.names, groups.effects.T, groups.errors.T, strict=True):
                keys = {"factor": groups.name, "group": labels, "term": name}
                tables.append(pd.DataFrame(keys | {"estimate": estimate, "std_error": error}))
        table = pd.concat(tables, ignore_index=True)
        margin = critical_value(level) * table["std_error"]
        return table.assign(ci_low=table["estimate"] - margin, ci_high=table["estimate"] + margin)

    def summary(self, level: float = 0.95) -> Summary:
        summary, table = super().summary(level), self.variance_components()
        cells = pd.DataFrame(
            {
                "groups": [f"{count:,}" for count in table["groups"]],
                **{
                    name: [format_number(value) for value in table[column]]
                    for name, column in (("variance", "variance"), ("std. dev.", "std_dev"))
                },
            },
            list(table["factor"] + ": " + table["term"]),
        )
        if LINKS[self._estimates.settings.link].variance:
            shares = table["factor"].map(self.intraclass_correlation()).where(table["term"] == INTERCEPT)
            cells["intraclass corr."] = [format_number(share) for share in shares]
        notes = [
            f"The variance of {name} is estimated at 0: its groups differ no more than chance would make them."
            for name in cells.index[table["variance"] == 0]
        ]
        for groups in self._groups:
            matrix = self.random_covariance(groups.name).to_numpy()
            for i, j in combinations(range(len(matrix)), 2):
                if groups.free[j, i] and matrix[i, i] * matrix[j, j]:
                    correlation = matrix[i, j] / np.sqrt(matrix[i, i] * matrix[j, j])
                    notes.append(
                        f"Within {groups.name}, {groups.names[i]} and {groups.names[j]} correlate at {correlation:.3f}."
                    )
        method = (
            "the Laplace approximation"
            if self._points == 1
            else f"adaptive quadrature, {self._points} points"
        )
        return replace(
            summary,
            title=summary.title.replace("Ordinal regression", "Mixed ordinal regression"),
            facts=summary.facts | {"Solver": f"{summary.facts['Solver']}, by {method}"},
            tables={"Random effects": cells} | summary.tables,
            notes=notes + summary.notes,
        )

    def term_tests(self, method: str | None = None) -> pd.DataFrame:
        """As for a fixed model, but "wald" by default, since "likelihood_ratio" refits for each term."""
        return super().term_tests(method or "wald")

    def _unsupported(self, *args: Any, **options: Any) -> NoReturn:
        """Not available for mixed models."""
        raise InputError(
            "This is not available for mixed models. Fit the model without its random terms for it."
        )

    proportional_odds_test = profile_intervals = pseudo_r2 = _unsupported

    def _root(self) -> np.ndarray:
        assert self._estimates.random_root is not None
        return self._estimates.random_root

    def _factor(self, name: str | None) -> GroupEffects:
        if found := [groups for groups in self._groups if name in (None, groups.name)]:
            return found[0]
        raise InputError(
            f"There is no factor {name!r}. They are {listing(groups.name for groups in self._groups)}."
        )

    def _find(self, groups: GroupEffects, frame: pd.DataFrame) -> np.ndarray:
        for name, labels in zip(groups.variables, groups.labels, strict=True):
            if name not in frame.columns:
                raise InputError(
                    f"The data has no column {name!r}. Add it, or pass marginal=True for new groups."
                )
            # Otherwise "7" for 7 would silently make every group new.
            given = frame[name].dropna().iloc[:1].tolist()
            if (
                given
                and isinstance(given[0], str) != isinstance(labels[0], str)
                and len(set(map(type, labels))) == 1
            ):
                raise InputError(
                    f"The groups of {name!r} were like {labels[0]!r} in training; got {given[0]!r}."
                )
        return groups.find(frame)

    def _population_distribution(self, frame: pd.DataFrame) -> OrdinalDistribution:
        return self.predict_distribution(frame, marginal=True)

    def _fit_without(self, columns: dict[str, list[int]]) -> tuple[float, int]:
        training = self._require_training()
        assert self._problem is not None
        features = np.delete(training.rows.features, columns["features"], 1)
        fixed = training.refit(self._estimates.settings, features=features)
        optimum = self._problem.maximise(replace(training.rows, features=features), fixed)[1]
        return -optimum.loss if optimum.converged else np.nan, len(optimum.parameters) - int(
            fixed.redundant.sum()
        )

    def _laplace_loglik(self) -> float:
        if self._points == 1:
            return self.loglik_
        training, problem = self._require_training(), copy(self._problem)
        assert problem is not None
        problem.points = 1
        return -problem.maximise(training.rows, training.solution)[1].loss

    def _random_entries(self) -> set[tuple[frozenset[str], ...]]:
        return {
            (frozenset(groups.variables), frozenset([groups.names[i], groups.names[j]]))
            for groups in self._groups
            for i, j in zip(*np.nonzero(groups.free), strict=True)
        }
