"""The contract that every loss shares: shapes, targets, weights, masks and reduction."""

from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from ordinate.core import Family, OrdinalDistribution, along_levels, one_of, weight_vector
from ordinate.core.arrays import torch_backend as xp
from ordinate.core.types import LevelOrder, Numbers
from ordinate.errors import InputError
from ordinate.nn.inputs import (
    both,
    checked_mask,
    checked_ranks,
    checked_soft_rows,
    checked_weights,
    moved_only,
    per_row,
    real_device,
    require_tensor,
)

Reduction = Literal["mean", "sum", "none"]


class OrdinalLoss(nn.Module):
    """The base of all the losses.

    Parameters
    ----------
    family : Family or None
        How the K-1 logits give probabilities, or None for a softmax over K. Each loss sets its own.
    num_classes : int, optional
        K. If given, or implied by weights, logits of the wrong width are refused.
    class_weight : sequence of K numbers, optional
        The weight of a row at each true level. A soft row weighs the mean of them under its probabilities.
    threshold_weight : sequence of K-1 numbers, optional
        The weight of each cut, for the losses that are sums over cuts.
    ignore_index : int or None
        Rows with this rank are skipped.
    reduction : {"mean", "sum", "none"}
        "mean" divides by the total weight of the rows that count, and is 0 if none does.
    """

    class_weight: Tensor | None
    threshold_weight: Tensor | None

    def __init__(
        self,
        family: Family | None,
        *,
        num_classes: int | None = None,
        class_weight: Numbers | None = None,
        threshold_weight: Numbers | None = None,
        ignore_index: int | None = -100,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__()
        # None stands for a softmax over K logits.
        self._family = family
        self.num_classes = num_classes
        self.ignore_index = ignore_index
        self.reduction = one_of("reduction", reduction, get_args(Reduction))
        if threshold_weight is not None and not self._sums_over_cuts():
            raise InputError(
                f"{type(self).__name__} is not a sum over cuts here, so threshold_weight has no meaning. "
                "Use class_weight, with K values."
            )
        for name, weights in (("class_weight", class_weight), ("threshold_weight", threshold_weight)):
            # Not a buffer, which `from_pretrained` and `to_empty` would fill with uninitialised memory.
            setattr(self, name, None if weights is None else _weight_tensor(name, weights))
        if num_classes is None and self.class_weight is not None:
            num_classes = len(self.class_weight)
        if num_classes is not None:
            self._check_size(num_classes)

    def forward(
        self,
        logits: Tensor,
        target: Tensor,
        *,
        thresholds: Tensor | None = None,
        sample_weight: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """The loss, in float32 or float64.

        Parameters
        ----------
        logits : tensor of shape (N, C) or (N, C, d1, ...)
            C is K for a softmax and K-1 otherwise. With `thresholds`, a score of shape (N, d1, ...).
        target : tensor
            Ranks (N, d1, ...), probabilities (N, K, d1, ...), or booleans (N, K, d1, ...) that mark the levels
            that each row may be, as `targets.from_range` gives.
        thresholds : tensor of shape (K-1,), optional
            If given, the logits are the score less these.
        sample_weight, mask : tensors of shape (N, d1, ...), optional
            Rows whose mask is False or whose weight is 0 are skipped, whatever they hold.

        Returns
        -------
        tensor
            A scalar, or of shape (N, d1, ...) with `reduction="none"`.
        """
        require_tensor("target", target)
        logits, thresholds, size = self._checked_inputs(logits, thresholds, target.ndim)
        rows = logits.shape if thresholds is not None else (logits.shape[0], *logits.shape[2:])
        counted, weight = checked_mask(mask, rows), None
        if sample_weight is not None:
            weight = checked_weights(sample_weight, rows, counted).to(logits.dtype)
            if not weight.requires_grad:
                counted = both(counted, weight > 0)

        soft, inside = target.ndim == len(rows) + 1 and target.shape[1] != 1, None
        if soft:
            self._require_row_for_each(target, rows, size)
            target, counted = checked_soft_rows(target, counted)
            if target.dtype == torch.bool:
                logits, thresholds = logits if thresholds is None else logits_of(logits, thresholds), None
                inside, target = target, self._shares_within(target, logits)
            target = target.to(logits.dtype)
        else:
            target, counted = checked_ranks(per_row("target", target, rows), size, self.ignore_index, counted)
        if (class_weight := self.class_weight) is not None:
            target, level_weight = _weigh_levels(target, soft, xp.convert(class_weight, logits))
            weight = level_weight if weight is None else weight * level_weight
            counted = both(counted, level_weight > 0)
            target = target if soft else torch.where(counted, target, 0)
        if counted is not None:
            # Padding may hold NaN, which would reach the gradient even through a weight of 0.
            logits = torch.where(counted if thresholds is not None else counted.unsqueeze(1), logits, 0)

        if inside is not None and counted is not None:
            skipped = ~counted.unsqueeze(1)
            negated = self._negated_loss_within(logits, inside | skipped, torch.where(skipped, 0, target))
        elif thresholds is None:
            negated = self._negated_loss(logits, target, soft)
        else:
            negated = self._negated_loss_from_score(logits, thresholds, target, soft)
        if (threshold_weight := self.threshold_weight) is not None:
            negated = weighted(negated, along_levels(xp.convert(threshold_weight, negated), negated))
        return self._reduce(negated, rows, weight, counted)

    def distribution(
        self, logits: Tensor, *, thresholds: Tensor | None = None, levels: LevelOrder | None = None
    ) -> OrdinalDistribution:
        """The level probabilities that these logits, or this score and thresholds, stand for.

        Parameters
        ----------
        logits, thresholds
            As for `forward`.
        levels : sequence of K labels, optional
            With these, it decodes to labels in place of ranks.

        Returns
        -------
        OrdinalDistribution of shape (N, K, ...)
        """
        logits, thresholds, _ = self._checked_inputs(logits, thresholds)
        if self._family is None:
            return OrdinalDistribution.from_class_logits(logits, levels)
        if thresholds is not None:
            logits = logits_of(logits, thresholds)
        return OrdinalDistribution.of_family(self._family, logits, levels)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        model = f"family={self._family.name!r}, link={self._family.link.name!r}, " if self._family else ""
        return f"{model}reduction={self.reduction!r}"

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        """`.half()` on a parent module moves the weights, but must not round them or make them overflow."""
        for name in ("class_weight", "threshold_weight"):
            if (weights := getattr(self, name)) is not None:
                setattr(self, name, moved_only(weights, fn))
        return super()._apply(fn, recurse)

    def _sums_over_cuts(self) -> bool:
        return False

    def _negated_loss_within(self, logits: Tensor, inside: Tensor, shares: Tensor) -> Tensor:
        """As `_negated_loss`, for ranges: the levels inside each, and `_shares_within` them."""
        return self._negated_loss(logits, shares, True)

    def _shares_within(self, inside: Tensor, logits: Tensor) -> Tensor:
        """The model's own belief within each range, less the tilt of class weights. As a soft target, it makes
        a loss that is no likelihood take a step of the EM algorithm, so the truth is still where it settles.
        """
        # A range that the model rules out gets even shares.
        belief = self.distribution(logits.detach()).log_pmf.nan_to_num(neginf=-1e30)
        if self.class_weight is not None:
            weights = xp.convert(self.class_weight, belief)
            belief = belief - along_levels(torch.where(weights > 0, weights, 1).log(), belief)
        return torch.where(inside, belief, -torch.inf).softmax(1)

    def _negated_loss(self, logits: Tensor, target: Tensor, soft: bool) -> Tensor:
        """Minus the loss: of each row (N, ...), or in terms to be summed over axis 1 (N, C, ...)."""
        raise NotImplementedError

    def _negated_loss_from_score(
        self, score: Tensor, thresholds: Tensor, target: Tensor, soft: bool
    ) -> Tensor:
        return self._negated_loss(logits_of(score, thresholds), target, soft)

    def _checked_inputs(
        self, logits: Tensor, thresholds: Tensor | None, target_ndim: int = 0
    ) -> tuple[Tensor, Tensor | None, int]:
        """Logits and thresholds in working precision, and K."""
        require_tensor("logits", logits)
        logits = xp.as_float(logits)
        if thresholds is None:
            if logits.ndim < 2:
                raise InputError(
                    f"logits must have shape (N, C, ...); got {tuple(logits.shape)}. "
                    "A score of one number a row needs thresholds=."
                )
            size = logits.shape[1] + (self._family is not None)
        else:
            require_tensor("thresholds", thresholds)
            if self._family is None:
                raise InputError("A softmax takes K free logits, not thresholds. Use OrdinalNLLLoss.")
            if thresholds.ndim != 1 or logits.ndim < 1:
                raise InputError(
                    "The score must have shape (N, ...) and thresholds (K-1,); "
                    f"got {tuple(logits.shape)} and {tuple(thresholds.shape)}."
                )
            if logits.ndim > 1 and logits.shape[1] == 1 and target_ndim <= logits.ndim:
                logits = logits.squeeze(1)
            if thresholds.dtype != logits.dtype:
                dtype = torch.promote_types(logits.dtype, thresholds.dtype)
                logits, thresholds = logits.to(dtype), thresholds.to(dtype)
            size = thresholds.shape[0] + 1
        self._check_size(size)
        return logits, thresholds, size

    def _check_size(self, size: int) -> None:
        if size < 2:
            raise InputError(f"A scale needs at least 2 levels; got K = {size}.")
        width = "K" if self._family is None else "K-1"
        if self.num_classes is not None and size != self.num_classes:
            extra = self._family is not None
            raise InputError(
                f"{type(self).__name__} takes {width} = {self.num_classes - extra} logits for "
                f"num_classes={self.num_classes}; got {size - extra}. Change the width of the last layer. "
                "K class logits are for OrdinalCrossEntropyLoss and RankedProbabilityLoss('softmax')."
            )
        for name, other, due in (
            ("class_weight", "threshold_weight takes K-1, one for each cut", size),
            ("threshold_weight", "class_weight takes K, one for each level", size - 1),
        ):
            if (weights := getattr(self, name)) is not None and weights.shape[0] != due:
                raise InputError(
                    f"{name} has {weights.shape[0]} values, but K = {size} levels need {due}. "
                    f"{other}; the logits must number {width}."
                )

    def _require_row_for_each(self, target: Tensor, rows: tuple[int, ...], size: int) -> None:
        due = (rows[0], size, *rows[1:])
        if target.shape != due:
            raise InputError(
                f"target must be ranks of shape {tuple(rows)} or probabilities of shape {due}; got "
                f"{tuple(target.shape)}. This loss takes {'K' if self._family is None else 'K-1'} logits for "
                "K levels, and builds any 'above k?' indicators itself."
            )

    def _reduce(
        self, negated: Tensor, rows: tuple[int, ...], weight: Tensor | None, counted: Tensor | None
    ) -> Tensor:
        if counted is None and weight is None and self.reduction != "none":
            count = 1
            for length in rows if self.reduction == "mean" else ():
                count *= length
            return negated.sum() / -max(count, 1)
        losses = -(negated.sum(1) if negated.ndim > len(rows) else negated)
        if counted is not None:
            losses = torch.where(counted, losses, 0)
            weight = counted.to(losses.dtype) if weight is None else weight * counted
        if weight is None:
            return losses
        losses = losses * weight
        if self.reduction == "mean":
            total = weight.sum()
            return losses.sum() / torch.where(total > 0, total, 1)
        return losses.sum() if self.reduction == "sum" else losses


def logits_of(score: Tensor, thresholds: Tensor) -> Tensor:
    """score - thresholds: (N, ...) and (K-1,) to (N, K-1, ...)."""
    score = score.unsqueeze(1)
    return score - along_levels(thresholds, score)


def weighted(log_probabilities: Tensor, weights: Tensor) -> Tensor:
    """Their product, with 0 times minus infinity taken as 0."""
    return torch.where((weights == 0) & log_probabilities.isinf(), 0, log_probabilities) * weights


def _weight_tensor(name: str, weights: Any) -> Tensor:
    """Checked weights. A float tensor keeps its device and dtype."""
    is_float_tensor = isinstance(weights, Tensor) and weights.is_floating_point()
    like = weights.detach() if is_float_tensor else torch.empty(0, device=real_device())
    return xp.convert(weight_vector(name, weights), like)


def _weigh_levels(target: Tensor, soft: bool, class_weight: Tensor) -> tuple[Tensor, Tensor]:
    """The target as class weights tilt it, and each row's weight. One-hot rows match hard ranks."""
    if not soft:
        return target, class_weight[target]
    tilted = target * along_levels(class_weight, target)
    weight = tilted.sum(1)
    return tilted / torch.where(weight > 0, weight, 1).unsqueeze(1), weight
