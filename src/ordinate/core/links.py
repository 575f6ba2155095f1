"""The five links: CDFs of the latent noise, in log space, exact in both tails.

Where a formula has branches, each gets inputs that are safe for it before `where` chooses:
autograd multiplies the unused branch's gradient by zero, and zero times infinity is NaN.
"""

import math
from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from scipy import special

from ordinate.core.arrays import Array, backend

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_NORMAL_TABLE_STEPS = 2048


class Link(ABC):
    """A CDF F. Methods take NumPy arrays or torch tensors unless they say otherwise."""

    name: str
    symmetric = True
    variance: float | None = None
    """Of the latent noise, if it has one."""
    reach: tuple[float, float]
    """Beyond these, F is within 1e-60 of 0 or 1."""

    @abstractmethod
    def log_cdf(self, t: Array) -> Array:
        """log F(t)."""

    def log_sf(self, t: Array) -> Array:
        """log(1 - F(t))."""
        return self.log_cdf(-t)

    @abstractmethod
    def quantile(self, p: np.ndarray) -> np.ndarray:
        """The inverse of F, for NumPy."""

    def upper_quantile(self, p: np.ndarray) -> np.ndarray:
        """The inverse of 1 - F, for NumPy."""
        return -self.quantile(p)

    @abstractmethod
    def cdf_and_pdf(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F(t), to an absolute 1e-16, and f(t): the quick forms, for NumPy float64 within `reach`."""

    @abstractmethod
    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        """log f(t), for NumPy and finite t."""

    @abstractmethod
    def pdf_slope(self, t: np.ndarray) -> np.ndarray:
        """f'(t) / f(t), for NumPy and finite t."""

    @abstractmethod
    def pdf_bend(self, t: np.ndarray) -> np.ndarray:
        """The derivative of `pdf_slope`."""

    def width_term(self, width: Array) -> Array:
        """The part of `log_between` that depends on upper - lower alone: once a level, not once a row."""
        return width

    @abstractmethod
    def log_between(self, lower: Array, upper: Array, width_term: Array) -> Array:
        """log(F(upper) - F(lower)), for lower < upper. One of the bounds may be infinite."""

    def log_interval(self, lower: Array, upper: Array) -> Array:
        """As `log_between`, with the width taken from the bounds."""
        return self.log_between(lower, upper, self.width_term(upper - lower))


class Logit(Link):
    name = "logit"
    variance = math.pi**2 / 3
    reach = (-150, 150)

    def log_cdf(self, t: Array) -> Array:
        return backend(t).log_sigmoid(t)

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return special.logit(p)

    def cdf_and_pdf(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(t)
        above = np.reciprocal(odds + 1)
        odds *= above
        above *= odds
        return odds, above

    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        return self.log_cdf(t) + self.log_sf(t)

    def pdf_slope(self, t: np.ndarray) -> np.ndarray:
        return -np.tanh(t / 2)

    def pdf_bend(self, t: np.ndarray) -> np.ndarray:
        return (np.tanh(t / 2) ** 2 - 1) / 2

    def width_term(self, width: Array) -> Array:
        return _log_one_minus_exp(width)

    def log_between(self, lower: Array, upper: Array, width_term: Array) -> Array:
        # F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)), so nothing cancels.
        return self.log_cdf(upper) + self.log_sf(lower) + width_term


class CLogLog(Link):
    name = "cloglog"
    variance = math.pi**2 / 6
    reach = (-150, 5)
    symmetric = False

    def log_cdf(self, t: Array) -> Array:
        xp = backend(t)
        # Outside these bounds, log F(t) equals t, or 0, to the last bit.
        hazard = xp.exp(xp.clip(t, -40, 7))
        likely = xp.log1p(-xp.exp(-xp.clip(hazard, 0.5, None)))
        return xp.where(t < -40, t, xp.where(t > 0, likely, _log_one_minus_exp(hazard)))

    def log_sf(self, t: Array) -> Array:
        xp = backend(t)
        overflows = t > math.log(xp.finfo(t.dtype).max) - 1e-4
        return xp.where(overflows, -math.inf, -xp.exp(xp.where(overflows, 0.0, t)))

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return np.log(-np.log1p(-p))

    def upper_quantile(self, p: np.ndarray) -> np.ndarray:
        return np.log(-np.log(p))

    def cdf_and_pdf(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazard = np.exp(t)
        above = np.exp(-hazard)
        return 1 - above, hazard * above

    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        return t + self.log_sf(t)

    def pdf_slope(self, t: np.ndarray) -> np.ndarray:
        return 1 + self.log_sf(t)

    def pdf_bend(self, t: np.ndarray) -> np.ndarray:
        return self.log_sf(t)

    def width_term(self, width: Array) -> Array:
        return _log_one_minus_exp(width)

    def log_between(self, lower: Array, upper: Array, width_term: Array) -> Array:
        # Survive to a, then fail under the remaining hazard exp(b) - exp(a).
        return self.log_sf(lower) + self.log_cdf(upper + width_term)


class LogLog(Link):
    """The mirror image of cloglog."""

    name = "loglog"
    variance = math.pi**2 / 6
    reach = (-5, 150)
    symmetric = False
    _mirror = CLogLog()

    def log_cdf(self, t: Array) -> Array:
        return self._mirror.log_sf(-t)

    def log_sf(self, t: Array) -> Array:
        return self._mirror.log_cdf(-t)

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return -self._mirror.upper_quantile(p)

    def upper_quantile(self, p: np.ndarray) -> np.ndarray:
        return -self._mirror.quantile(p)

    def cdf_and_pdf(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        above, pdf = self._mirror.cdf_and_pdf(-t)
        return 1 - above, pdf

    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        return self._mirror.log_pdf(-t)

    def pdf_slope(self, t: np.ndarray) -> np.ndarray:
        return -self._mirror.pdf_slope(-t)

    def pdf_bend(self, t: np.ndarray) -> np.ndarray:
        return self._mirror.pdf_bend(-t)

    def width_term(self, width: Array) -> Array:
        return self._mirror.width_term(width)

    def log_between(self, lower: Array, upper: Array, width_term: Array) -> Array:
        return self._mirror.log_between(-upper, -lower, width_term)


class Probit(Link):
    name = "probit"
    variance = 1.0
    reach = (-17, 17)

    def log_cdf(self, t: Array) -> Array:
        return self._log_cdf_over_gaussian(t) - backend(t).clip(t, None, 0) ** 2 / 2

    def _log_cdf_over_gaussian(self, t: Array) -> Array:
        """log F(t) without the term -t^2 / 2 that swamps it where t < 0."""
        xp = backend(t)
        negative = t < 0
        depth = xp.where(negative, -t, t)
        tail_factor = xp.erfcx(depth * math.sqrt(0.5)) / 2
        return xp.where(negative, xp.log(tail_factor), xp.log1p(-tail_factor * xp.exp(-depth * depth / 2)))

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return special.ndtri(p)

    def cdf_and_pdf(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A table and three Taylor terms are as exact as scipy.special.ndtr, and five times as fast.
        square = t * t
        pdf = np.exp(-0.5 * square - _LOG_SQRT_2PI)
        nearest = np.rint(t * _NORMAL_TABLE_STEPS)
        gap = t - nearest * (1 / _NORMAL_TABLE_STEPS)
        cdf = _normal_table().take(nearest.astype(np.intp) + 17 * _NORMAL_TABLE_STEPS, mode="clip")
        cdf += (((square - 1) * gap * (1 / 6) + 0.5 * t) * gap + 1) * gap * pdf
        return cdf, pdf

    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        return -0.5 * t * t - _LOG_SQRT_2PI

    def pdf_slope(self, t: np.ndarray) -> np.ndarray:
        return -t

    def pdf_bend(self, t: np.ndarray) -> np.ndarray:
        return np.full_like(t, -1)

    def log_between(self, lower: Array, upper: Array, width_term: Array) -> Array:
        xp = backend(lower)
        is_open, lower, upper, width = _mirror_to_lower_tail(lower, upper, width_term)
        middle = (lower + upper) / 2
        narrow = width * (1 - middle) < 0.03
        log_upper = self._log_cdf_over_gaussian(upper)
        drop = log_upper - self._log_cdf_over_gaussian(lower)
        drop = drop + xp.where(upper < 0, -width * middle, lower * lower / 2)
        share = xp.where(is_open, 0.0, _log_one_minus_exp(xp.where(narrow | is_open, 1.0, drop)))
        wide = log_upper - xp.clip(upper, None, 0) ** 2 / 2 + share
        # Over a narrow interval that difference cancels, so integrate the density's series instead.
        w2, m2 = xp.where(narrow, width, 0.0) ** 2, xp.where(narrow, width * middle, 0.0) ** 2
        series = xp.log1p((m2 - w2) / 24 + (m2 * m2 - 6 * m2 * w2 + 3 * w2 * w2) / 1920)
        return xp.where(narrow & ~is_open, xp.log(width) - middle * middle / 2 - _LOG_SQRT_2PI + series, wide)


class Cauchit(Link):
    name = "cauchit"
    reach = (-1e60, 1e60)

    def log_cdf(self, t: Array) -> Array:
        xp = backend(t)
        negative = t < 0
        tail = xp.arctan2(xp.convert(1.0, t), xp.where(negative, -t, t)) / math.pi
        return xp.where(negative, xp.log(tail), xp.log1p(-tail))

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return np.tan(np.pi * (p - 0.5))

    def cdf_and_pdf(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.arctan(t) * (1 / np.pi) + 0.5, (1 / np.pi) / (1 + t * t)

    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        return -np.log1p(t * t) - math.log(math.pi)

    def pdf_slope(self, t: np.ndarray) -> np.ndarray:
        return -2 * t / (1 + t * t)

    def pdf_bend(self, t: np.ndarray) -> np.ndarray:
        return 2 * (t * t - 1) / (1 + t * t) ** 2

    def log_between(self, lower: Array, upper: Array, width_term: Array) -> Array:
        xp = backend(lower)
        is_open, lower, upper, width = _mirror_to_lower_tail(lower, upper, width_term)
        closed = xp.log(xp.arctan2(width, 1 + lower * upper) / math.pi)
        return xp.where(is_open, self.log_cdf(upper), closed)


@cache
def _normal_table() -> np.ndarray:
    end = 17 * _NORMAL_TABLE_STEPS
    return special.ndtr(np.arange(-end, end + 1) / _NORMAL_TABLE_STEPS)


def _log_one_minus_exp(x: Array) -> Array:
    """log(1 - exp(-x)), for x > 0."""
    xp = backend(x)
    return xp.log(-xp.expm1(-x))


def _mirror_to_lower_tail(lower: Array, upper: Array, width: Array) -> tuple[Array, Array, Array, Array]:
    """Mirror intervals so that none is centred above 0, and give the open ones a finite stand-in."""
    xp = backend(lower)
    mirrored = lower > -upper
    lower, upper = xp.where(mirrored, -upper, lower), xp.where(mirrored, -lower, upper)
    is_open = xp.isinf(lower)
    return is_open, xp.where(is_open, -1.0, lower), upper, xp.where(is_open, 1.0, width)


LINKS: dict[str, Link] = {link.name: link for link in (Logit(), Probit(), CLogLog(), LogLog(), Cauchit())}
