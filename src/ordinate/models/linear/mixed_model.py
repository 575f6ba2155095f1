"""The model that `ordinate.fit` returns for a formula with random terms."""

import pandas as pd

from ordinate.fitting import RandomEffects
from ordinate.inference import variances
from ordinate.models.linear.formula_model import FormulaModel


class MixedModel(FormulaModel):
    """A fitted cumulative link mixed model.

    Coefficients compare rows within a group. `predictions`, `average_predictions` and `marginal_effects`
    average over the random effects, so they describe the population. `predict` and its kin use the effects of
    a group seen in training, and average over those of a new one; with `marginal=True`, every group is new.

    Parameters
    ----------
    fit : Fit
        The estimates. Call `ordinate.fit` with a term such as (1 | judge) rather than this constructor.

    References
    ----------
    Hedeker and Gibbons (1994). A random-effects ordinal regression model for multilevel analysis.
    Biometrics 50.

    Examples
    --------
    >>> import ordinate
    >>> jobs = ordinate.datasets.load_job_durations()
    >>> model = ordinate.fit("duration ~ log(compounds) + (1 | protocol)", jobs)
    >>> model.variance_components().shape, model.group_effects().shape
    ((1, 6), (14, 7))
    """

    def variance_components(self) -> pd.DataFrame:
        """Tabulate the variances of the random terms.

        Returns
        -------
        DataFrame
            One row for each random term: factor, term, groups, variance, std_dev, and the std_error of std_dev.
        """
        return variances.variance_components(self.fit_, self._random)

    def random_covariance(self, factor: str | None = None) -> pd.DataFrame:
        """Tabulate the covariance of one factor's random terms.

        Parameters
        ----------
        factor : str, optional
            The grouping factor. By default, the first.

        Returns
        -------
        DataFrame
            Square, with the factor's terms on both axes.
        """
        return variances.random_covariance(self._random, factor)

    def intraclass_correlation(self) -> pd.Series:
        """Compute each random intercept's share of the latent variance, where the variables of random slopes and scale terms are 0.

        Returns
        -------
        Series
            Indexed by factor.
        """
        return variances.intraclass_correlation(self.fit_, self._random)

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each group's conditional mode, with its error given the estimates.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each group and term: factor, group, term, estimate, std_error, ci_low, ci_high.
        """
        return variances.group_effects(self.fit_, self._random, level)

    @property
    def _random(self) -> RandomEffects:
        assert self.fit_.random is not None
        return self.fit_.random
