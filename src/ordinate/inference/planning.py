"""The size and power of a two-arm trial with an ordinal outcome (Whitehead 1993)."""

import numpy as np
from scipy import special

from ordinate.core.types import Numbers
from ordinate.errors import InputError


def sample_size(
    probabilities: Numbers,
    odds_ratio: float,
    power: float = 0.8,
    *,
    alpha: float = 0.05,
    treated: float = 0.5,
) -> float:
    """Compute how many people a two-sided test needs in all, to detect a common odds ratio.

    Parameters
    ----------
    probabilities : array of shape (K,)
        The share or count of each level, in both arms together.
    odds_ratio : float
    power, alpha : float
        The chance of finding the effect, and that of finding one where there is none.
    treated : float
        The share of the people who are in the treated arm.

    Returns
    -------
    float
        Round it up.

    References
    ----------
    Whitehead (1993). Sample size calculations for ordered categorical data. Statistics in Medicine 12.

    Examples
    --------
    >>> round(sample_size([18, 12, 17, 5, 23, 32], odds_ratio=2, power=0.9), 2)
    275.37
    """
    if not alpha < power < 1 or odds_ratio == 1:
        raise InputError(
            f"power must lie between alpha and 1, and odds_ratio must not be 1; got {power} and {odds_ratio}."
        )
    each = _information(probabilities, odds_ratio, alpha, treated)
    return float((special.ndtri(power) - special.ndtri(alpha / 2)) ** 2 / each)


def power(
    probabilities: Numbers, odds_ratio: float, n: float, *, alpha: float = 0.05, treated: float = 0.5
) -> float:
    """Compute the chance that a two-sided test finds a common odds ratio.

    Parameters
    ----------
    probabilities, odds_ratio, alpha, treated
        As in `sample_size`.
    n : float
        The number of people in all.

    Returns
    -------
    float

    Examples
    --------
    >>> round(power([18, 12, 17, 5, 23, 32], odds_ratio=2, n=276), 3)
    0.899
    """
    if not n >= 2:
        raise InputError(f"n is the number of people in all, which must be at least 2; got {n}.")
    shift = np.sqrt(_information(probabilities, odds_ratio, alpha, treated) * n**3 / (n + 1) ** 2)
    return float(special.ndtr(special.ndtri(alpha / 2) + np.array([shift, -shift])).sum())


def _information(probabilities: Numbers, odds_ratio: float, alpha: float, treated: float) -> float:
    """What each person adds to the square of the expected z."""
    shares = np.asarray(probabilities, float)
    if (
        shares.ndim != 1
        or not (shares >= 0).all()
        or np.count_nonzero(shares) < 2
        or not np.isfinite(shares).all()
    ):
        raise InputError("probabilities must be a share or count for each level, with at least two above 0.")
    if shares.sum() < 2 and abs(shares.sum() - 1) > 0.03:
        raise InputError(f"The probabilities sum to {shares.sum():g}, not 1. Give every level's.")
    if not (0 < odds_ratio < np.inf and 0 < alpha < 1 and 0 < treated < 1):
        raise InputError("odds_ratio must be positive, and alpha and treated must lie between 0 and 1.")
    return np.log(odds_ratio) ** 2 * treated * (1 - treated) * (1 - ((shares / shares.sum()) ** 3).sum()) / 3
