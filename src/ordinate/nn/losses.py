"""The losses. `OrdinalLoss` describes the options and the call that they share."""

import math
from functools import lru_cache
from typing import Literal, TypedDict, Unpack

import torch
from torch import Tensor

from ordinate.core import FAMILIES, Family, Link, along_levels, get_family, one_of, sums_above
from ordinate.core.arrays import torch_backend as xp
from ordinate.core.types import FamilyName, LinkName, Numbers
from ordinate.errors import InputError
from ordinate.metrics.scores import log_probability_within, squared_cut_errors, tails
from ordinate.nn import cumulative
from ordinate.nn.base import OrdinalLoss, Reduction, weighted

# Looking rows up in a K x (K-1) table beats computing them while the table fits in cache.
_MOST_TABULATED_CUTS = 256


class LossOptions(TypedDict, total=False):
    num_classes: int | None
    class_weight: Numbers | None
    threshold_weight: Numbers | None
    ignore_index: int | None
    reduction: Reduction


class OrdinalCrossEntropyLoss(OrdinalLoss):
    """Softmax cross-entropy on K logits (N, K, ...): the baseline that ignores order.

    Parameters
    ----------
    **options
        See `OrdinalLoss`, which describes the call too.

    Examples
    --------
    >>> OrdinalCrossEntropyLoss()(torch.zeros(1, 4), torch.tensor([2]))
    tensor(1.3863)
    """

    def __init__(self, **options: Unpack[LossOptions]) -> None:
        super().__init__(None, **options)

    def _negated_loss(self, logits: Tensor, target: Tensor, soft: bool) -> Tensor:
        log_pmf = xp.normalize_log(logits)
        return weighted(log_pmf, target) if soft else xp.pick(log_pmf, target)

    def _negated_loss_within(self, logits: Tensor, inside: Tensor, shares: Tensor) -> Tensor:
        return log_probability_within(xp.normalize_log(logits), inside)


class CumulativeLinkLoss(OrdinalLoss):
    """The CORAL objective (Cao et al. 2020) on K-1 logits (N, K-1, ...).

    It sums the binary cross-entropies of the questions "is Y > k?". This is not the likelihood of the
    cumulative family, which is `OrdinalNLLLoss`; unlike that, it accepts logits that tie or cross.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
    **options
        See `OrdinalLoss`, which describes the call too.

    References
    ----------
    Cao, Mirjalili and Raschka (2020). Rank consistent ordinal regression for neural networks with application
    to age estimation. Pattern Recognition Letters 140.

    Examples
    --------
    >>> CumulativeLinkLoss()(torch.tensor([[1.0, 0.0, -1.0]]), torch.tensor([1]))
    tensor(1.3197)
    """

    _family: Family

    def __init__(self, link: LinkName = "logit", **options: Unpack[LossOptions]) -> None:
        super().__init__(get_family("cumulative", link), **options)

    def _sums_over_cuts(self) -> bool:
        return True

    def _negated_loss(self, logits: Tensor, target: Tensor, soft: bool) -> Tensor:
        if soft:
            return _soft_answers(self._family.link, logits, sums_above(target), target[:, :-1].cumsum(1))
        answers = _answers(target, logits.shape[1], logits.dtype, stop=False)
        return _hard_answers(self._family.link, logits, answers)


class OrdinalNLLLoss(OrdinalLoss):
    """The exact negative log-likelihood of a family and link, on K-1 logits (N, K-1, ...).

    Cumulative logits must fall with k, as `CORALHead`'s do. Given a score, `thresholds=` and hard ranks,
    the cumulative likelihood costs the same for any K. Threshold weights apply to the sequential family.

    Parameters
    ----------
    family : {"cumulative", "sequential", "adjacent"}
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
        The adjacent family takes only "logit".
    **options
        See `OrdinalLoss`, which describes the call too.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B 42(2).

    Examples
    --------
    >>> loss_fn = OrdinalNLLLoss()
    >>> loss_fn(torch.tensor([[1.0, 0.0, -1.0]]), torch.tensor([1]))
    tensor(1.4651)
    >>> loss_fn(torch.tensor([0.0]), torch.tensor([1]), thresholds=torch.tensor([-1.0, 0.0, 1.0]))
    tensor(1.4651)
    """

    _family: Family

    def __init__(
        self, family: FamilyName = "cumulative", link: LinkName = "logit", **options: Unpack[LossOptions]
    ) -> None:
        super().__init__(get_family(family, link), **options)

    def _sums_over_cuts(self) -> bool:
        return self._family.is_stepwise

    def _negated_loss(self, logits: Tensor, target: Tensor, soft: bool) -> Tensor:
        family = self._family
        if family.is_stepwise:
            if soft:
                return _soft_answers(family.link, logits, sums_above(target), target[:, :-1])
            answers = _answers(target, logits.shape[1], logits.dtype, stop=True)
            return _hard_answers(family.link, logits, answers) * answers.abs()
        self._require_room(logits, target, soft)
        return weighted(family.log_pmf(logits), target) if soft else family.log_likelihood(logits, target)

    def _negated_loss_within(self, logits: Tensor, inside: Tensor, shares: Tensor) -> Tensor:
        if self.threshold_weight is not None:
            return super()._negated_loss_within(logits, inside, shares)
        self._require_room(logits, shares, True)
        return log_probability_within(self._family.log_pmf(logits), inside)

    def _require_room(self, logits: Tensor, target: Tensor, soft: bool) -> None:
        if self._family.is_ordered:
            widths = logits[:, :-1].detach() - logits[:, 1:].detach()
            if not cumulative.surely_positive(widths):
                widths = xp.pad(widths, 1, 1, math.inf)
                tied = (widths == 0) & (target > 0) if soft else xp.pick(widths, target) == 0
                cumulative.require_room(widths, tied)

    def _negated_loss_from_score(
        self, score: Tensor, thresholds: Tensor, target: Tensor, soft: bool
    ) -> Tensor:
        if soft or not self._family.is_ordered:
            return super()._negated_loss_from_score(score, thresholds, target, soft)
        return cumulative.log_likelihood(self._family.link, score, thresholds, target)


class CORNLoss(OrdinalNLLLoss):
    """CORN (Shi et al. 2021): the sequential family's likelihood under the logit link, on K-1 free logits.

    A row's loss is the sum over the steps that it reaches.

    Parameters
    ----------
    **options
        See `OrdinalLoss`, which describes the call too.

    References
    ----------
    Shi, Cao and Raschka (2021). Deep neural networks for rank-consistent ordinal regression based on
    conditional probabilities. arXiv:2111.08851.

    Examples
    --------
    >>> CORNLoss()(torch.tensor([[1.0, 0.0, -1.0]]), torch.tensor([1]))
    tensor(1.0064)
    """

    def __init__(self, **options: Unpack[LossOptions]) -> None:
        super().__init__("sequential", "logit", **options)


class RankedProbabilityLoss(OrdinalLoss):
    """The ranked probability score: the mean over cuts of the squared CDF error.

    It is a proper score and bounded, so one wrong label cannot dominate a batch. It takes K-1 logits (N, K-1, ...),
    or with `family="softmax"`, K class logits such as `OrdinalHead`'s. Cumulative logits are scored as they stand,
    and may tie or cross.

    Parameters
    ----------
    family : {"cumulative", "sequential", "adjacent", "softmax"}
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
        The adjacent family takes only "logit", and a softmax has no link.
    **options
        See `OrdinalLoss`, which describes the call too.

    References
    ----------
    Epstein (1969). A scoring system for probability forecasts of ranked categories. Journal of Applied
    Meteorology 8(6).

    Examples
    --------
    >>> RankedProbabilityLoss()(torch.zeros(1, 3), torch.tensor([1]))
    tensor(0.2500)
    >>> RankedProbabilityLoss("softmax")(torch.zeros(1, 4), torch.tensor([1]))
    tensor(0.1250)
    """

    def __init__(
        self,
        family: FamilyName | Literal["softmax"] = "cumulative",
        link: LinkName = "logit",
        **options: Unpack[LossOptions],
    ) -> None:
        is_softmax = one_of("family", family, [*FAMILIES, "softmax"]) == "softmax"
        if is_softmax and link != "logit":
            raise InputError(f"A softmax has no link; got link={link!r}. Leave it out.")
        super().__init__(None if is_softmax else get_family(family, link), **options)

    def _sums_over_cuts(self) -> bool:
        return True

    def _negated_loss(self, logits: Tensor, target: Tensor, soft: bool) -> Tensor:
        if self._family is None:
            below, above = tails(logits.softmax(1))
        elif self._family.is_ordered:
            link = self._family.link
            below, above = link.log_cdf(-logits).exp(), link.log_sf(-logits).exp()
        else:
            below, above = tails(self._family.log_pmf(logits).exp())
        return squared_cut_errors(below, above, target) / -below.shape[1]


def _answers(ranks: Tensor, cuts: int, dtype: torch.dtype, stop: bool) -> Tensor:
    """Each row's answers to "above k?", (N, K-1, ...): 1 or -1, and with `stop`, 0 after the first -1."""
    if ranks.ndim == 1 and cuts <= _MOST_TABULATED_CUTS and xp.is_readable(ranks):
        return _answer_table(cuts, dtype, stop).index_select(0, ranks)
    return _compute_answers(ranks, cuts, dtype, stop)


@lru_cache(maxsize=16)
def _answer_table(cuts: int, dtype: torch.dtype, stop: bool) -> Tensor:
    return _compute_answers(torch.arange(cuts + 1, device="cpu"), cuts, dtype, stop)


def _compute_answers(ranks: Tensor, cuts: int, dtype: torch.dtype, stop: bool) -> Tensor:
    # Float arithmetic is several times faster than a comparison and a cast.
    ranks = ranks.unsqueeze(1).to(dtype)
    steps = ranks - along_levels(torch.arange(0.5, cuts, dtype=dtype, device=ranks.device), ranks)
    return steps.sign() * (steps + 1).sign().relu() if stop else steps.sign()


def _hard_answers(link: Link, logits: Tensor, signs: Tensor) -> Tensor:
    """Log-probabilities of the answers "above" (sign 1) and "not above" (-1). Sign 0 gives a finite value."""
    signed = logits * signs
    if link.symmetric:
        return link.log_cdf(signed)
    return torch.where(signs > 0, link.log_sf(-signed), link.log_cdf(signed))


def _soft_answers(link: Link, logits: Tensor, above: Tensor, not_above: Tensor) -> Tensor:
    return weighted(link.log_sf(-logits), above) + weighted(link.log_cdf(-logits), not_above)
