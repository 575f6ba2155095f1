"""`ordinate.pool`: one result from fits to several imputed tables."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core.types import Labels, Quantity, Table
from ordinate.errors import InputError, warn
from ordinate.fitting import Fit
from ordinate.formula import read_hypothesis
from ordinate.inference import Population, rubin
from ordinate.inference.coefficients import odds_ratios, parameter_errors, require_odds
from ordinate.inference.contrasts import LATENT_SCALES, differences
from ordinate.inference.effects import compared, measure_of, with_cases
from ordinate.inference.tables import Errors, scoped, wald_table
from ordinate.inference.term_tests import term_hypotheses
from ordinate.models.linear.base import Hypothesis, LinearModel, Names
from ordinate.models.linear.formula_model import Adjustment, By, ContrastScale

# A continuous outcome has a threshold for each row, and those cost no more than a smooth curve would.
_MOST_COUNTED_CUTS = 10


def pool(models: Iterable[LinearModel]) -> Pooled:
    """Combine fits to multiply imputed tables, by Rubin's rules.

    Parameters
    ----------
    models : FormulaModel or OrdinalRegression
        Two or more, of one model. Twenty is usual.

    Returns
    -------
    Pooled

    References
    ----------
    Barnard and Rubin (1999). Small-sample degrees of freedom with multiple imputation. Biometrika 86.

    Examples
    --------
    >>> import ordinate
    >>> survey, rng = ordinate.datasets.load_election_survey(), np.random.default_rng(0)
    >>> tables = [survey.assign(age=survey.age + rng.normal(size=944)) for _ in range(5)]
    >>> pool(ordinate.fit("party ~ age", table) for table in tables).coefficients().shape
    (1, 8)
    """
    return Pooled(list(models))


class Pooled:
    """The result of `pool`. Its tables are a model's, with Barnard and Rubin's `df`.

    Parameters
    ----------
    models : list of FormulaModel or OrdinalRegression
        Call `ordinate.pool` rather than this constructor.
    """

    def __init__(self, models: list[LinearModel]) -> None:
        if len(models) < 2 or not all(isinstance(model, LinearModel) for model in models):
            raise InputError(
                "Give two or more models from ordinate.fit or OrdinalRegression, one for each imputed table."
            )
        self.models: list[Any] = models
        self._fits = fits = [model.fit_ for model in models]
        kinds = {
            (tuple(fit.parameter_names()[fit.layout.cuts :]), fit.settings, fit.errors.name, fit.formula)
            for fit in fits
        }
        if len(kinds) > 1:
            raise InputError(
                "These models differ in their formula, options or categories. Fit one model to each table, and "
                "impute a category only by values that occur."
            )
        if len({fit.rows for fit in fits}) > 1:
            raise InputError(
                "These models were fitted to different numbers of rows. Complete every table, and keep all its rows."
            )
        designs = [[design.state for design in fit.predictor.designs()] for fit in fits if fit.predictor]
        if len(set(map(repr, designs))) > 1:
            raise InputError(
                "A transform learned other knots or centres from each table, so its coefficients mean different things. "
                "Fix them in the formula, as in I(age - 50), or bs(age, knots=[50], lower_bound=18, upper_bound=90)."
            )
        if not all(fit.converged for fit in fits):
            warn("Some of these fits did not converge, so do not trust what is pooled from them.")
        for fit in fits:
            fit.require_covariance()
        people = fits[0].rows if fits[0].has_sampling_weights else fits[0].counts.sum()
        self._degrees = max(
            people - fits[0].free_parameters + max(fits[0].layout.cuts - _MOST_COUNTED_CUTS, 0), 1
        )

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the pooled coefficients.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            As a model's, with df, and missing_share: the share of the variance that is due to missing values.
        """
        first, found = (
            self._fits[0],
            [np.array([fit.reported, *parameter_errors(fit)])[:, fit.layout.cuts :] for fit in self._fits],
        )
        estimates, *errors = np.swapaxes(found, 0, 1)
        estimate, pooled, share = rubin.pooled(estimates, Errors(*errors), self._degrees)
        table = wald_table(
            estimate, pooled, pd.Index(first.parameter_names()[first.layout.cuts :], name="term"), level
        )
        return scoped(first, table.assign(missing_share=share), is_averaged=False)

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the pooled odds ratios.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each coefficient: odds_ratio, ci_low, ci_high, p_value.
        """
        require_odds(self._fits[0])
        return odds_ratios(self.coefficients(level))

    def term_tests(self) -> pd.DataFrame:
        """Test each term by the D1 statistic, as type II.

        Returns
        -------
        DataFrame
            One row for each term: statistic (F), df, df_residual, p_value.
        """
        return self._tests(
            {name: (matrix, 0) for name, matrix in term_hypotheses(self._fits[0]).items()}
        ).rename_axis("term")

    def wald_test(self, hypothesis: Hypothesis | Iterable[Hypothesis]) -> pd.DataFrame:
        """Test linear hypotheses, singly and jointly, by the D1 statistic.

        Parameters
        ----------
        hypothesis : str, dict, or a list of them
            As for a model.

        Returns
        -------
        DataFrame
            For each, and as "joint" for all: statistic (F), df, df_residual, p_value.
        """
        given: Any = [hypothesis] if isinstance(hypothesis, str | Mapping) else hypothesis
        labels, weights, targets = zip(
            *(read_hypothesis(each, self._fits[0].parameter_names()) for each in given), strict=True
        )
        tests = {
            label: (row[None], target) for label, row, target in zip(labels, weights, targets, strict=True)
        }
        tests |= {"joint": (np.array(weights), np.array(targets))} if len(labels) > 1 else {}
        return self._tests(tests).rename_axis("hypothesis")

    def marginal_effects(
        self,
        variables: Names | Mapping[str, Labels | None] | None = None,
        quantity: Quantity = "probability",
        level: float = 0.95,
        *,
        by: By | None = None,
    ) -> pd.DataFrame:
        """Pool the average effects, each taken over its own table's rows.

        Parameters
        ----------
        variables, quantity, level, by
            As for a model.

        Returns
        -------
        DataFrame
            As a model's, with df.
        """
        variables = compared(Population(self._fits[0], None), measure_of(self._fits[0], quantity), variables)
        cases, estimate, errors = self._of_tables(
            [model.marginal_effects(variables, quantity, by=by) for model in self.models]
        )
        return self._beside(cases, wald_table(estimate, errors, cases.index, level))

    def predictions(
        self, data: Table, quantity: Quantity = "probability", level: float = 0.95
    ) -> pd.DataFrame:
        """Pool the predictions at chosen rows.

        Parameters
        ----------
        data, quantity, level
            As for a model.

        Returns
        -------
        DataFrame
            As a model's.
        """
        return self._levels([model.predictions(data, quantity) for model in self.models], quantity, level)

    def average_predictions(
        self,
        at: Mapping[str, Any] | pd.DataFrame | None = None,
        quantity: Quantity = "probability",
        level: float = 0.95,
        *,
        by: By | None = None,
    ) -> pd.DataFrame:
        """Pool the average predictions, each taken over its own table's rows.

        Parameters
        ----------
        at, quantity, level, by
            As for a model.

        Returns
        -------
        DataFrame
            As a model's.
        """
        return self._levels(
            [model.average_predictions(at, quantity, by=by) for model in self.models], quantity, level
        )

    def contrasts(
        self,
        variable: str | dict[str, Labels],
        by: By | None = None,
        *,
        control: object = None,
        scale: ContrastScale = "latent",
        adjust: Adjustment = "tukey",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Pool the comparisons among a variable's values, and then adjust them for their number.

        Parameters
        ----------
        variable, by, control, scale, adjust, level
            As for a model.

        Returns
        -------
        DataFrame
            As a model's, with df.
        """
        groups, tables = [list(Population(fit, None).groups(by)) for fit in self._fits], []
        _require_alike([[case for case, _ in each] for each in groups])
        for versions in zip(*groups, strict=True):
            each = [differences(rows, variable, control, scale) for _, rows in versions]
            errors = Errors(*np.swapaxes([one.errors for one in each], 0, 1))
            estimate, errors, _ = rubin.pooled(
                np.array([one.estimate for one in each]), errors, self._degrees
            )
            table = replace(each[0], estimate=estimate, errors=errors, likelihood_z=estimate * np.nan).table(
                adjust, level
            )
            tables.append((versions[0][0], table))
        return scoped(self._fits[0], with_cases(tables), scale not in LATENT_SCALES)

    def __repr__(self) -> str:
        return f"Pooled({len(self.models)} fits)\n{self.coefficients().round(4)}"

    def _levels(self, tables: list[pd.DataFrame], quantity: Any, level: float) -> pd.DataFrame:
        cases, estimate, errors = self._of_tables(tables)
        return self._beside(
            cases, measure_of(self._fits[0], quantity).table(np.array([estimate, *errors]), level)
        )

    def _matrix_for(self, fit: Fit, matrix: np.ndarray) -> np.ndarray:
        """A hypothesis on the first fit, for one whose outcome may have been imputed to other levels."""
        first = self._fits[0]
        if np.array_equal(fit.scale.labels[fit.observed], first.scale.labels[first.observed]):
            return matrix
        if matrix[:, : first.layout.cuts].any():
            raise InputError(
                "The tables have different levels, so their thresholds cannot be pooled. Test slopes alone."
            )
        return np.pad(matrix[:, first.layout.cuts :], ((0, 0), (fit.layout.cuts, 0)))

    def _beside(self, cases: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
        return scoped(self._fits[0], pd.concat([cases, results], axis=1), is_averaged=True)

    def _tests(self, hypotheses: dict[str, tuple[np.ndarray, Any]]) -> pd.DataFrame:
        rows = {}
        for name, (matrix, targets) in hypotheses.items():
            pairs = [(fit, self._matrix_for(fit, matrix)) for fit in self._fits]
            values = np.array([own @ fit.parameters - targets for fit, own in pairs])
            degrees = min(self._degrees, *(fit.degrees_of(own).min(initial=np.inf) for fit, own in pairs))
            covariances = np.array([fit.test_covariance.of(own) for fit, own in pairs])
            if (reference := self._fits[0].reference) and len(matrix):
                covariances *= reference.widening(np.array(degrees))
                if not reference.spent:
                    # As in Hotelling's test, a covariance from few clusters costs degrees of freedom.
                    degrees = max(degrees * (1 - (len(matrix) - 1) / reference.effective), 1e-9)
                    covariances *= 1 + (len(matrix) - 1) / degrees
            rows[name] = rubin.joint_test(values, covariances, degrees)
        return pd.DataFrame(rows.values(), list(rows), ["statistic", "df", "df_residual", "p_value"])

    def _of_tables(self, tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, np.ndarray, Errors]:
        cases = [table.iloc[:, : table.columns.get_loc("estimate")] for table in tables]
        _require_alike([each.astype(str).fillna("").to_numpy().tolist() for each in cases])
        estimates, reported = (
            np.array([table[name] for table in tables]) for name in ("estimate", "std_error")
        )
        most = self._fits[0].reference.degrees[0] if self._fits[0].reference else np.inf
        degrees = np.array([table["df"] if "df" in table else np.full(len(table), most) for table in tables])
        for_tests = (
            abs(estimates / np.array([table["z"] for table in tables])) if "z" in tables[0] else reported
        )
        return cases[0], *rubin.pooled(estimates, Errors(reported, for_tests, degrees), self._degrees)[:2]


def _require_alike(cases: list[Any]) -> None:
    if any(each != cases[0] for each in cases):
        raise InputError(
            "The tables do not have the same groups, levels and contrasts. Impute a category only by values that occur; for a "
            "continuous outcome, ask for a mean, a quantile or chosen exceedances."
        )
