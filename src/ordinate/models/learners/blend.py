"""A weighted mean of members, with the weights that score best out of fold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from scipy.optimize import nnls

from ordinate.calibration import Calibrator
from ordinate.core import OrdinalDistribution
from ordinate.errors import listing, warn
from ordinate.models.learners.boosted import BOOSTING_PARAMETERS, fit_boosted
from ordinate.models.learners.classifiers import ClassifierMember, fit_classifier
from ordinate.models.learners.cuts import CUT_PARAMETERS, fit_cuts
from ordinate.models.learners.forest import fit_forest
from ordinate.models.learners.latent import fit_linear, linear_fits
from ordinate.models.learners.network_training import Shape, fit_network
from ordinate.models.learners.pairs import Pairs, fit_paired
from ordinate.models.learners.table import Deadline, Fitted, Member, Table

NAMES = ("linear", "latent boosting", "binary boosting", "extra trees", "network", "blend")
# In rows' worth of error: how far weights are shrunk towards equal, so that small tables do not overfit them.
_SHRINKAGE = 3.0


@dataclass(frozen=True)
class BlendMember:
    members: list[Member]
    weights: np.ndarray
    sharpener: Calibrator
    """A mean of distributions is wider than it should be."""

    def pmf(self, matrix: np.ndarray, raw: Any = None) -> np.ndarray:
        """`raw` is the rows as the user gave them, which a Pipeline takes."""
        is_raw = [isinstance(member, ClassifierMember) and member.encoder is None for member in self.members]
        pmfs = [member.pmf(raw if own else matrix) for member, own in zip(self.members, is_raw, strict=True)]
        return self.sharpener.transform(OrdinalDistribution(np.tensordot(self.weights, pmfs, 1))).pmf


def _fit_members(table: Table, classifiers: Mapping[str, Any], deadline: Deadline) -> dict[str, Fitted]:
    """Ours are tuned to be quick and unlike. Each has its share of the time, and leaves what it saves to the rest."""
    rounds, quick = 240 if len(table.judged) > 1 else 1000, {"learning_rate": 0.3, "num_leaves": 20}
    began, starts = monotonic(), linear_fits(table, table.splits, "logit")
    # No member starts up in much less time than the linear one took.
    fits, least = {"linear": fit_linear(table, starts)}, monotonic() - began
    pairs, shape = Pairs.learn(table), Shape(depth=3, waves=0, effort=1.3)
    fitters: dict[str, Callable[[Deadline], Fitted | None]] = {
        "latent boosting": partial(
            fit_boosted, table, "logit", BOOSTING_PARAMETERS | quick, rounds, True, fits=starts
        ),
        "binary boosting": lambda end: fit_paired(
            partial(fit_cuts, parameters=CUT_PARAMETERS | quick | {"lambda_l2": 2}, deadline=end),
            pairs,
            table,
        ),
        "extra trees": partial(fit_forest, table),
        "network": lambda end: fit_paired(partial(fit_network, shape=shape, deadline=end), pairs, table),
        **{name: partial(fit_classifier, classifier, table) for name, classifier in classifiers.items()},
    }
    for place, (name, fit) in enumerate(fitters.items()):
        share = (
            1
            if name in classifiers
            else min(max(1 / (len(fitters) - place), 2 * least / max(deadline.left, 1e-6)), 1)
        )
        if deadline.left > least and (fitted := fit(deadline.share(share))):
            fits[name] = fitted
    if skipped := [name for name in fitters if name not in fits]:
        warn(f"The time budget left no room for {listing(skipped)}.")
    return fits


def fit_blend(
    table: Table, classifiers: Mapping[str, Any], deadline: Deadline
) -> tuple[Fitted, dict[str, float], dict[str, float]]:
    """The blend, each member's weight, and out-of-fold scores."""
    fits = _fit_members(table, classifiers, deadline)
    ranks, weight = table.ranks[table.held_out], table.weight[table.held_out]
    pmfs = [fit.held_out_pmf for fit in fits.values()]
    products = error_products(pmfs, ranks, weight) - np.diag([fit.noise for fit in fits.values()])
    weights = best_weights(products, len(ranks))
    blended = OrdinalDistribution(np.tensordot(weights, pmfs, 1))
    sharpener = Calibrator("thresholds").fit(blended, ranks, weight)
    kept = [fit.member for fit, share in zip(fits.values(), weights, strict=True) if share]
    shares = dict(zip(fits, weights.tolist(), strict=True))
    scores = dict(zip(fits, products.diagonal().tolist(), strict=True))
    scores["blend"] = float(weights @ products @ weights)
    blend = BlendMember(kept, weights[weights > 0], sharpener)
    return Fitted(blend, sharpener.transform(blended).pmf), shares, scores


def error_products(pmfs: list[np.ndarray], ranks: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """G (M, M), such that the ranked probability score of the blend with weights w is w'Gw."""
    truth = ranks[:, None] <= np.arange(pmfs[0].shape[1] - 1)
    errors = np.array([((pmf[:, :-1].cumsum(1) - truth) * np.sqrt(weight)[:, None]).ravel() for pmf in pmfs])
    return errors @ errors.T / weight.sum() / truth.shape[1]


def best_weights(products: np.ndarray, rows: int) -> np.ndarray:
    """The weights on the simplex that minimise w'Gw, shrunk towards equal ones."""
    values, vectors = np.linalg.eigh(products / max(products.diagonal().min(), np.finfo(float).eps))
    # Without the constraint on their sum, w'Gw / 2 - sum(w) has the same minimiser up to a factor.
    root = vectors * np.sqrt(np.maximum(values, 0) + _SHRINKAGE / rows)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
    return weights / weights.sum()
