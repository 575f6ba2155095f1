"""Models with few cuts that stand in for one with very many, so that nothing is rows by levels or K by K."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ordinate._utils.threads import sum_threaded
from ordinate.core import MAX_DENSE_PARAMETERS, blocks
from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.formula import Matrices
from ordinate.inference.response import Linearised, exceedance
from ordinate.solver.hessian import mixed

_MOST_PLAIN_CUTS = 100
# A link's CDF is smooth enough that these eight neighbours on such a grid give it to about 1e-7.
_SPACING, _NEIGHBOURS = 0.2, np.arange(-3, 5)


def is_long(fit: Fit) -> bool:
    """Whether it gains from a stand-in, and can have one."""
    return fit.has_one_latent_variable and fit.layout.cuts > _MOST_PLAIN_CUTS


@dataclass(frozen=True)
class StandIn:
    whole: Fit
    thresholds: np.ndarray | None = None
    """(J,), or None if the model stands for itself."""
    mixing: Any = None
    """Sparse (J, K-1): how its thresholds follow the real ones."""
    steps: np.ndarray | None = None
    """As `exceedance` takes them."""

    def __post_init__(self) -> None:
        if len(self.fit.parameters) - len(self.whole.coded_places) > MAX_DENSE_PARAMETERS:
            raise InputError(
                f"Effects take at most {MAX_DENSE_PARAMETERS:,} parameters. On a long scale, fit a plain cumulative model, and "
                "ask for 'mean', 'median', {'quantile': [0.1, 0.9]} or {'exceedance': [some values]}; or bin the outcome."
            )

    @classmethod
    def at_cuts(cls, fit: Fit, cuts: np.ndarray) -> tuple[StandIn, np.ndarray]:
        """One that has these cuts, and their places in it."""
        if not is_long(fit):
            return cls(fit), cuts
        distinct, places = np.unique(cuts, return_inverse=True)
        picks = np.ones(len(distinct)), distinct, np.arange(len(distinct) + 1)
        return cls(
            fit, fit.parameters[distinct], sparse.csr_matrix(picks, (len(distinct), fit.layout.cuts))
        ), places

    @classmethod
    def for_sum(cls, fit: Fit, steps: np.ndarray) -> StandIn:
        """One that gives the sum of P(Y > k) with these weights."""
        if not (grid := Grid.of(fit)):
            return cls(fit, steps=steps[:, None])
        own = grid.weights.T @ steps
        mixing = sparse.diags(1 / np.where(own, own, 1)) @ grid.weights.T @ sparse.diags(steps)
        return cls(fit, grid.nodes, mixing.tocsr(), own[:, None])

    @cached_property
    def fit(self) -> Fit:
        """Its errors are still the whole's; see `with_errors`."""
        if self.thresholds is None:
            return self.whole
        parameters = np.append(self.thresholds, self.whole.parameters[self.whole.layout.cuts :])
        return replace(self.whole, parameters=parameters, observed=np.arange(len(self.thresholds) + 1))

    @cached_property
    def with_errors(self) -> Fit:
        """For the Jacobians of single rows, which are too many to carry back to the real thresholds."""
        fit, reference = self.fit, self.whole.reference
        if self.thresholds is None or fit.covariance is None:
            return fit
        is_joint = self.steps is not None
        if reference:
            reference = replace(
                reference,
                degrees=np.append(
                    np.full(fit.layout.cuts, reference.degrees[0]),
                    reference.degrees[self.whole.layout.cuts :],
                ),
                information=reference.information.of_mixtures(self.mixing, is_joint),
                covariance=reference.covariance and reference.covariance.of_mixtures(self.mixing, is_joint),
            )
        aliased = None if fit.aliased is None else mixed(self.mixing, fit.aliased)
        return replace(
            fit,
            covariance=fit.covariance.of_mixtures(self.mixing, is_joint),
            reference=reference,
            aliased=aliased,
        )

    def summed(self, inputs: Matrices, weight: np.ndarray, shift: float = 0.0) -> Linearised:
        """`exceedance` over the rows, with its Jacobian in the whole's parameters."""
        total = sum_threaded(
            lambda rows: exceedance(self.fit, inputs.rows(rows), weight[rows], shift, self.steps),
            blocks(len(weight), min(4 * self.fit.layout.cuts, 256)),
        )
        return (
            total
            if self.mixing is None
            else replace(total, jacobian=mixed(self.mixing.T, total.jacobian.T).T)
        )


@dataclass(frozen=True)
class Grid:
    """Evenly spaced thresholds, from which any smooth function of the real ones can be interpolated."""

    nodes: np.ndarray
    weights: Any
    """Sparse (K-1, J)."""

    @classmethod
    def of(cls, fit: Fit) -> Grid | None:
        """None if it would save nothing."""
        if not is_long(fit):
            return None
        cells, within = np.divmod(fit.parameters[: fit.layout.cuts] / _SPACING, 1)
        if len(nodes := np.unique(np.unique(cells)[:, None] + _NEIGHBOURS)) >= len(cells):
            return None
        weights = np.ones((len(_NEIGHBOURS), len(cells)))
        for weight, own in zip(weights, _NEIGHBOURS, strict=True):
            for other in _NEIGHBOURS[own != _NEIGHBOURS]:
                weight *= (within - other) / (own - other)
        places = np.add.outer(np.searchsorted(nodes, cells), _NEIGHBOURS)
        entries = weights.T.ravel(), places.ravel(), np.arange(len(cells) + 1) * len(_NEIGHBOURS)
        return cls(nodes * _SPACING, sparse.csr_matrix(entries, (len(cells), len(nodes))))


def average_curve(fit: Fit, grid: Grid | None, inputs: Matrices, weight: np.ndarray) -> np.ndarray:
    """P(Y > k) at every cut, summed over the rows."""
    above = StandIn(fit, grid.nodes if grid else None).summed(inputs, weight).value
    return grid.weights @ above if grid else above
