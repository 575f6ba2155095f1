"""Mends the probabilities of any model, from its predictions on held-out rows."""

from typing import Literal, Self, get_args

import numpy as np
from scipy import optimize

from ordinate.calibration.conformal import on_scale
from ordinate.core import Levels, OrdinalDistribution, one_of, pmf_of_exceedance
from ordinate.core.arrays import numpy_backend
from ordinate.core.types import Labels, RowWeights
from ordinate.errors import InputError
from ordinate.metrics.alignment import align_distribution

CalibrationMethod = Literal["thresholds", "temperature", "isotonic"]

# A model that rules a level out still needs a finite logit for calibration to move: that of 1 in 1e13.
_CERTAIN = 30.0


class Calibrator:
    """Recalibrates any distribution, keeping it valid.

    Parameters
    ----------
    method : {"thresholds", "temperature", "isotonic"}
        "temperature" divides the log-probabilities by one number, which mends confidence and keeps every mode.
        "thresholds" stretches the logits of P(Y > k) and refits a threshold at each cut, which mends the levels'
        frequencies too. "isotonic" fits a rising curve at each cut: any shape, given a thousand rows or more.

    Attributes
    ----------
    temperature_ : float
        Above 1 if the model was overconfident. Not for "isotonic".

    References
    ----------
    Guo, Pleiss, Sun and Weinberger (2017). On calibration of modern neural networks. ICML.

    Examples
    --------
    >>> too_sure = OrdinalDistribution([[0.99, 0.01]] * 50 + [[0.01, 0.99]] * 50)
    >>> y = [0] * 40 + [1] * 10 + [0] * 10 + [1] * 40
    >>> Calibrator().fit(too_sure, y).transform(too_sure).pmf[0].round(2)
    array([0.8, 0.2])
    """

    scale_: Levels

    def __init__(self, method: CalibrationMethod = "thresholds") -> None:
        self.method = one_of("method", method, get_args(CalibrationMethod))

    def fit(self, distribution: OrdinalDistribution, y: Labels, sample_weight: RowWeights = None) -> Self:
        """Learn from held-out predictions and their true labels.

        Parameters
        ----------
        distribution : OrdinalDistribution of shape (N, K, ...)
            Predictions for rows that the model was not trained on.
        y : labels of shape (N, ...)
            The truth. Padding of -100 is skipped.
        sample_weight : array of shape (N, ...), optional

        Returns
        -------
        self
        """
        ranks, table, weight = align_distribution(y, distribution, None, sample_weight, skip_padding=True)
        weight = np.ones(len(ranks)) if weight is None else weight / weight.mean()
        # Curves that meet would rule out the level between them, so each level keeps half a row.
        self.floor_ = 0.5 / len(ranks)
        above = ranks[:, None] > np.arange(len(table.levels) - 1)
        if self.method == "isotonic":
            exceedance = table.exceedance.astype(np.float64)
            self.curves_ = [_rising_curve(*pair, weight) for pair in zip(exceedance.T, above.T, strict=True)]
        elif self.method == "thresholds":
            self.temperature_, self.shifts_ = _stretch_and_shift(_logits(table), above, weight)
        else:
            self.temperature_ = _temperature(_log_pmf(table), ranks, weight)
        assert table.scale is not None
        self.scale_ = table.scale
        return self

    def transform(self, distribution: OrdinalDistribution) -> OrdinalDistribution:
        """The calibrated distribution.

        Parameters
        ----------
        distribution : OrdinalDistribution of shape (N, K, ...)

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)
            On the scale of the fit. Tensors come back as tensors, without gradients.
        """
        if not hasattr(self, "scale_"):
            raise InputError("Call fit on held-out predictions first.")
        return self._calibrated(on_scale(distribution, self.scale_)).shaped_like(distribution)

    def _calibrated(self, table: OrdinalDistribution) -> OrdinalDistribution:
        if self.method == "temperature":
            return OrdinalDistribution.from_class_logits(_log_pmf(table) / self.temperature_, self.scale_)
        if self.method == "thresholds":
            logits = _logits(table) / self.temperature_ + self.shifts_
            return OrdinalDistribution.from_logits(logits, levels=self.scale_)
        pairs = zip(table.exceedance.T, self.curves_, strict=True)
        above = np.array([np.interp(values, *curve) for values, curve in pairs]).T
        pmf = pmf_of_exceedance(above) + self.floor_
        return OrdinalDistribution(pmf / pmf.sum(1, keepdims=True), self.scale_)


def _log_pmf(distribution: OrdinalDistribution) -> np.ndarray:
    log_pmf = distribution.log_pmf.astype(np.float64)
    return np.where(np.isneginf(log_pmf), -_CERTAIN, log_pmf)


def _logits(distribution: OrdinalDistribution) -> np.ndarray:
    """logit P(Y > k), (N, K-1)."""
    log_pmf = _log_pmf(distribution)
    with np.errstate(invalid="ignore"):
        above = np.logaddexp.accumulate(log_pmf[:, :0:-1], 1)
        below = np.logaddexp.accumulate(log_pmf[:, :-1], 1)
    return above[:, ::-1] - below


def _temperature(log_pmf: np.ndarray, ranks: np.ndarray, weight: np.ndarray) -> float:
    def loss(log_temperature: float) -> float:
        tempered = numpy_backend.normalize_log(log_pmf / np.exp(log_temperature))
        return -weight @ numpy_backend.pick(tempered, ranks)

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-4, 10), options={"xatol": 1e-6}).x))


def _stretch_and_shift(logits: np.ndarray, above: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
    """The temperature and shifts with the least binary log loss over the cuts."""
    cuts, sign, size = logits.shape[1], np.where(above, 1.0, -1.0), max(abs(logits).mean(), 1)

    # Column-major, so that sums over the few cuts run along the rows.
    logits, sign = np.asfortranarray(logits), np.asfortranarray(sign)
    signed_weight = sign * weight[:, None]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        margins = sign * (logits * (x[0] / size) + x[1:])
        log_p = numpy_backend.log_sigmoid(margins)
        residuals = signed_weight * np.expm1(log_p)
        # A faint prior keeps a cut with all its rows on one side finite.
        value = -(log_p.sum(1) * weight).sum() + 0.005 * (x @ x)
        gradient = np.append((residuals * logits).sum() / size, residuals.sum(0)) + 0.01 * x
        return value / len(weight), gradient / len(weight)

    bounds = [(1e-6, None)] + [(None, None)] * cuts
    tolerances = {"ftol": 1e-13, "gtol": 1e-8}
    best = optimize.minimize(loss, np.eye(cuts + 1)[0], jac=True, bounds=bounds, options=tolerances).x
    return float(size / best[0]), best[1:]


def _rising_curve(predicted: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Knots (2, M) through the centres of the isotonic fit's flat stretches, so that it rises strictly."""
    values, group = np.unique(predicted, return_inverse=True)
    weights, hits = np.bincount(group, weight), np.bincount(group, weight * outcome)
    starts = optimize.isotonic_regression(hits / weights, weights=weights).blocks[:-1]
    totals = np.add.reduceat(weights, starts)
    centres = np.add.reduceat(values * weights, starts) / totals
    # Half a row each way, so that a stretch with no exceptions is not taken for certainty.
    shares = (np.add.reduceat(hits, starts) + 0.5) / (totals + 1)
    return np.array([centres, optimize.isotonic_regression(shares, weights=totals).x])
