"""Class weights for rare levels, and the way back to honest probabilities."""

from typing import Literal

import numpy as np

from ordinate._utils.lazy import refuse_lazy
from ordinate.core import OrdinalDistribution, along_levels, backend, is_tensor, one_of, weight_vector
from ordinate.core.types import Numbers
from ordinate.errors import InputError

__all__ = ["class_weights", "correct_prior"]


def class_weights(
    counts: Numbers, method: Literal["inverse", "sqrt", "effective"] = "inverse", *, beta: float = 0.999
) -> np.ndarray:
    """Weights (K,) from the number of rows at each level (K,), normalised so that the average row weighs 1.

    Parameters
    ----------
    counts : array of shape (K,)
        In rank order. A level with no rows gets weight 1.
    method : {"inverse", "sqrt", "effective"}
        1 / n, 1 / sqrt(n), or one over the effective number (1 - beta^n) / (1 - beta) of Cui et al. (2019).
    beta : float
        For "effective": at least 0 and below 1. Near 1 it acts as "inverse", and 0 gives equal weights.

    Returns
    -------
    ndarray of shape (K,)

    References
    ----------
    Cui, Jia, Lin, Song and Belongie (2019). Class-balanced loss based on effective number of samples. CVPR.

    Examples
    --------
    >>> class_weights([10, 40, 50]).round(2)
    array([3.33, 0.83, 0.67])
    """
    counts = weight_vector("counts", counts)
    one_of("method", method, ("inverse", "sqrt", "effective"))
    if not 0 <= beta < 1:
        raise InputError(f"beta must be at least 0 and below 1; got {beta}.")
    seen = counts[counts > 0]
    size = {"inverse": seen, "sqrt": np.sqrt(seen), "effective": 1 - beta**seen}[method]
    weights = np.ones_like(counts)
    weights[counts > 0] = seen.sum() / (seen / size).sum() / size
    return weights


def correct_prior(distribution: OrdinalDistribution, class_weight: Numbers) -> OrdinalDistribution:
    """Undo the class weights (K,) that a model was trained with.

    Weighted training learns probabilities proportional to weight times truth. For resampled data, the weight
    of a level is its share in training over its share in the population.

    Parameters
    ----------
    distribution : OrdinalDistribution
    class_weight : K numbers above 0

    Returns
    -------
    OrdinalDistribution of the same shape

    Examples
    --------
    >>> correct_prior(OrdinalDistribution([[1 / 3, 1 / 3, 1 / 3]]), class_weights([10, 40, 50])).pmf.round(2)
    array([[0.1, 0.4, 0.5]])
    """
    refuse_lazy(distribution)
    log_pmf = distribution.log_pmf
    xp, size = backend(log_pmf), log_pmf.shape[1]
    if not is_tensor(log_pmf):
        class_weight = weight_vector("class_weight", class_weight, size)
    weights = xp.convert(class_weight, log_pmf)
    usable = (weights > 0) & (weights < np.inf)
    if tuple(weights.shape) != (size,) or not xp.holds(usable, "class weights must be above 0"):
        raise InputError(f"class_weight must be {size} finite numbers above 0; got {weights.tolist()}.")
    corrected = log_pmf - along_levels(xp.log(weights), log_pmf)
    return OrdinalDistribution.from_class_logits(corrected, distribution.declared_levels)
