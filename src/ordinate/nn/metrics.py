"""torchmetrics modules: the metrics of `ordinate.metrics`, accumulated over batches and processes.

Each is built with `num_classes` and updated with `(preds, target, sample_weight=None)`, in torchmetrics'
order. `preds` is an `OrdinalDistribution` or ranks (N, ...), and `target` is ranks (N, ...).
`RankedProbabilityScore` and `LogLoss` also take shares of votes (N, K, ...) as the target.

>>> metric = MeanAbsoluteError(num_classes=3)
>>> metric.update(torch.tensor([0, 2]), torch.tensor([0, 1]))
>>> metric.update(torch.tensor([1, 1]), torch.tensor([1, -100]))
>>> metric.compute()
tensor(0.3333)
"""

from collections.abc import Callable
from typing import Any
from zlib import crc32

import torch
from torch import Tensor
from torchmetrics import Metric

from ordinate.core import OrdinalDistribution, is_numeric, to_numpy
from ordinate.core.arrays import torch_backend as xp
from ordinate.core.types import DecodeRule
from ordinate.errors import InputError
from ordinate.metrics.scores import log_probability, ranked_probability
from ordinate.metrics.tally import MAX_CONFUSION_LEVELS, Tally
from ordinate.nn.inputs import (
    both,
    checked_ranks,
    checked_soft_rows,
    checked_weights,
    moved_only,
    per_row,
    real_device,
    require_tensor,
)

__all__ = [
    "Accuracy",
    "ConfusionMatrix",
    "KendallTau",
    "LinearKappa",
    "LogLoss",
    "MacroMeanAbsoluteError",
    "MeanAbsoluteError",
    "QuadraticKappa",
    "RankedProbabilityScore",
    "RootMeanSquaredError",
    "Spearman",
]


class _OrdinalMetric(Metric):
    """Sums are float64, as float32 stops counting at 2^24 rows, which is 64 images of 512 x 512."""

    is_differentiable = False
    full_state_update = False
    _takes_soft_rows = False

    def __init__(self, num_classes: int, ignore_index: int | None, **options: Any) -> None:
        super().__init__(**options)
        if not 2 <= num_classes <= MAX_CONFUSION_LEVELS:
            raise InputError(f"num_classes must be from 2 to {MAX_CONFUSION_LEVELS:,}; got {num_classes}.")
        self.num_classes, self.ignore_index = num_classes, ignore_index

    def _apply(self, fn: Any, exclude_state: Any = "") -> Any:
        """Casting a parent module, as with `.to(torch.bfloat16)`, moves the sums but must not round them."""
        return super()._apply(lambda tensor: moved_only(tensor, fn), exclude_state)

    def _add_sum(self, name: str, *shape: int) -> None:
        zeros = torch.zeros(shape, dtype=torch.float64, device=real_device())
        self.add_state(name, zeros, dist_reduce_fx="sum")

    def _name_state(self, *settings: Any) -> None:
        """A MetricCollection merges metrics whose states match after one batch, so make settings a state."""
        self._add_sum(f"settings_{crc32(repr(settings).encode())}")

    def _checked(self, preds: Any, target: Tensor, sample_weight: Tensor | None) -> tuple[Tensor, Tensor]:
        """The truth, and weights that are 0 for the rows that do not count."""
        if isinstance(preds, OrdinalDistribution):
            require_tensor("The distribution's pmf", preds.pmf)
            if (size := preds.pmf.shape[1]) != self.num_classes:
                raise InputError(f"num_classes is {self.num_classes}, but preds has {size} levels.")
            if is_numeric(preds.levels) and preds.levels.tolist() != list(range(size)):
                raise InputError(
                    "These modules take ranks as targets, which numeric levels= would confuse. Leave levels= out."
                )
            rows = (len(preds), *preds.pmf.shape[2:])
        else:
            require_tensor("preds", preds)
            if preds.ndim > target.ndim and preds.shape[1] > 1:
                raise InputError("preds must be ranks or a distribution. Pass loss_fn.distribution(logits).")
            rows = tuple((preds.squeeze(1) if preds.ndim > 1 else preds).shape)
        require_tensor("target", target)
        if self._takes_soft_rows and target.shape == preds.pmf.shape:
            counted = None if sample_weight is None else per_row("sample_weight", sample_weight, rows) != 0
            target, counted = checked_soft_rows(target, counted)
        else:
            target = per_row("target", target, rows)
            target, counted = checked_ranks(target, self.num_classes, self.ignore_index, None)
        weight = target.new_ones(rows) if sample_weight is None else sample_weight
        weight = checked_weights(weight, rows, counted).double()
        if isinstance(preds, OrdinalDistribution):
            unknown = both(counted, preds.pmf.sum(1).isnan()) & (weight > 0)
            if not xp.holds(~unknown, "predicted probabilities are NaN"):
                raise InputError("Some predicted probabilities are NaN. Check the model's output.")
        return target, weight


class ConfusionMatrix(_OrdinalMetric):
    """Counts (K, K), true ranks down and predicted across.

    Parameters
    ----------
    num_classes : int
        K, from 2 to 10,000.
    decode : {"median", "mode", "mean"}, float or array of shape (K, K)
        How a distribution becomes ranks, as for `OrdinalDistribution.decode`.
    ignore_index : int or None
        Rows with this true rank are skipped.
    **options
        Passed to `torchmetrics.Metric`.
    """

    counts: Tensor

    def __init__(
        self,
        num_classes: int,
        *,
        decode: DecodeRule = "median",
        ignore_index: int | None = -100,
        **options: Any,
    ) -> None:
        super().__init__(num_classes, ignore_index, **options)
        self.decode = decode
        self._add_sum("counts", num_classes, num_classes)
        self._name_state(decode, ignore_index)

    def update(
        self, preds: Tensor | OrdinalDistribution, target: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        """Add a batch.

        Parameters
        ----------
        preds : tensor of ranks (N, ...), or OrdinalDistribution over tensors
        target : tensor of ranks (N, ...)
        sample_weight : tensor of shape (N, ...), optional
        """
        target, weight = self._checked(preds, target, sample_weight)
        if isinstance(preds, OrdinalDistribution):
            preds = preds.ranks(self.decode)
        preds = per_row("preds", preds, target.shape)
        preds, _ = checked_ranks(preds, self.num_classes, None, weight > 0, "preds")
        self.counts.view(-1).index_add_(0, (target * self.num_classes + preds).flatten(), weight.flatten())

    def compute(self) -> Tensor:
        """The counts, or weights, of the batches so far.

        Returns
        -------
        float64 tensor of shape (K, K)
        """
        return self.counts.clone()


class _TallyMetric(ConfusionMatrix):
    _reduce: Callable[..., float]

    def compute(self) -> Tensor:
        """The metric over the batches so far.

        Returns
        -------
        scalar tensor
            NaN if no row has counted.
        """
        counts = to_numpy(self.counts)
        value = self._reduce(Tally.of_matrix(counts)) if counts.any() else torch.nan
        return torch.tensor(value, dtype=torch.get_default_dtype(), device=self.counts.device)


class MeanAbsoluteError(_TallyMetric):
    """The mean distance in ranks.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.
    """

    higher_is_better = False
    _reduce = staticmethod(Tally.mean_absolute_error)


class MacroMeanAbsoluteError(_TallyMetric):
    """The mean absolute error at each true level that occurs, averaged over those levels.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.
    """

    higher_is_better = False
    _reduce = staticmethod(Tally.macro_mean_absolute_error)


class RootMeanSquaredError(_TallyMetric):
    """The root of the mean squared distance in ranks.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.
    """

    higher_is_better = False
    _reduce = staticmethod(Tally.root_mean_squared_error)


class Accuracy(_TallyMetric):
    """The share of predictions at most `within` ranks from the truth.

    Parameters
    ----------
    within : int
        The most ranks that a prediction may be off by.
    num_classes, **options
        As for `ConfusionMatrix`, with its `decode` and `ignore_index`.
    """

    higher_is_better = True

    def __init__(self, num_classes: int, *, within: int = 0, **options: Any) -> None:
        super().__init__(num_classes, **options)
        self.within = within

    def _reduce(self, tally: Tally) -> float:
        return tally.accuracy(self.within)


class QuadraticKappa(_TallyMetric):
    """Cohen's kappa with squared distances.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.

    References
    ----------
    Cohen (1968). Weighted kappa. Psychological Bulletin 70(4).
    """

    higher_is_better = True
    _reduce = staticmethod(Tally.quadratic_kappa)


class LinearKappa(_TallyMetric):
    """Cohen's kappa with absolute distances.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.

    References
    ----------
    Cohen (1968). Weighted kappa. Psychological Bulletin 70(4).
    """

    higher_is_better = True
    _reduce = staticmethod(Tally.linear_kappa)


class Spearman(_TallyMetric):
    """Spearman's correlation of true and decoded ranks.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.
    """

    higher_is_better = True
    _reduce = staticmethod(Tally.spearman)


class KendallTau(_TallyMetric):
    """Kendall's tau-b of true and decoded ranks.

    Parameters
    ----------
    num_classes, decode, ignore_index, **options
        As for `ConfusionMatrix`.
    """

    higher_is_better = True
    _reduce = staticmethod(Tally.kendall_tau)


class _MeanScore(_OrdinalMetric):
    higher_is_better = False
    _takes_soft_rows = True
    total: Tensor
    weight: Tensor

    def __init__(self, num_classes: int, *, ignore_index: int | None = -100, **options: Any) -> None:
        super().__init__(num_classes, ignore_index, **options)
        self._add_sum("total")
        self._add_sum("weight")
        self._name_state(type(self).__name__, ignore_index)

    def update(
        self,
        preds: OrdinalDistribution,
        target: Tensor | OrdinalDistribution,
        sample_weight: Tensor | None = None,
    ) -> None:
        """Add a batch.

        Parameters
        ----------
        preds : OrdinalDistribution over tensors
        target : tensor or OrdinalDistribution
            Ranks (N, ...) or shares of votes (N, K, ...). `LogLoss` takes boolean ranges too.
        sample_weight : tensor of shape (N, ...), optional
        """
        if not isinstance(preds, OrdinalDistribution):
            raise InputError(
                f"{type(self).__name__} scores probabilities. Pass loss_fn.distribution(logits)."
            )
        target = target.pmf if isinstance(target, OrdinalDistribution) else target
        target, weight = self._checked(preds, target, sample_weight)
        self.total += torch.where(weight > 0, self._row_scores(preds, target).detach() * weight, 0).sum()
        self.weight += weight.sum()

    def compute(self) -> Tensor:
        """The metric over the batches so far.

        Returns
        -------
        scalar tensor
            NaN if no row has counted.
        """
        return (self.total / self.weight).to(torch.get_default_dtype())

    def _row_scores(self, distribution: OrdinalDistribution, target: Tensor) -> Tensor:
        raise NotImplementedError


class RankedProbabilityScore(_MeanScore):
    """The mean over rows and cuts of the squared CDF error.

    Parameters
    ----------
    num_classes, ignore_index, **options
        As for `ConfusionMatrix`.

    References
    ----------
    Epstein (1969). A scoring system for probability forecasts of ranked categories. Journal of Applied
    Meteorology 8(6).
    """

    def _row_scores(self, distribution: OrdinalDistribution, target: Tensor) -> Tensor:
        return ranked_probability(distribution.pmf, target)


class LogLoss(_MeanScore):
    """The mean negative log-probability of the true rank.

    Parameters
    ----------
    num_classes, ignore_index, **options
        As for `ConfusionMatrix`.
    """

    def _row_scores(self, distribution: OrdinalDistribution, target: Tensor) -> Tensor:
        return -log_probability(distribution.log_pmf, target)
