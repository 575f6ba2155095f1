"""The cumulative likelihood as an objective for a LightGBM or XGBoost call of the user's own."""

from typing import Any, Self

import numpy as np

from ordinate.core import Levels, OrdinalDistribution, get_family
from ordinate.core.types import Features, LevelOrder, LinkName, Numbers
from ordinate.errors import InputError, LevelError, listing
from ordinate.models.learners.boosted import LatentObjective


class OrdinalObjective:
    """An objective for your own LightGBM or XGBoost call: the trees learn one score, and this learns the thresholds.

    Pass it as `objective` to `lightgbm.train`, `LGBMRegressor` or `XGBRegressor`, or as `obj` to `xgboost.train`.
    It holds the thresholds of one model, the last that was trained with it.

    Parameters
    ----------
    levels : sequence of labels, optional
        The scale. The boosters take only numbers, so for labels of text, train on their ranks from 0. By default,
        the numbers that training holds.
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}

    Attributes
    ----------
    thresholds_ : ndarray
        Between the levels that training holds, after its last round.

    Examples
    --------
    >>> import lightgbm
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> objective = OrdinalObjective(levels=["low", "mid", "high"])
    >>> model = lightgbm.LGBMRegressor(objective=objective, verbose=-1).fit(X, np.digitize(X[:, 0], [-1, 1]))
    >>> objective.predict_distribution(model, np.array([[2.0, 0.0]])).median()
    array(['high'], dtype=object)
    """

    def __init__(self, levels: LevelOrder | None = None, link: LinkName = "logit") -> None:
        self.levels, self.link = levels, link
        self._family, self._history = get_family("cumulative", link), list[np.ndarray]()
        self.__name__ = "ordinal"

    def __call__(
        self, first: object, second: object, sample_weight: Numbers | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and curvature (N,), from (scores, dataset) or from (labels, scores, weights)."""
        labels, score, weight = _unpacked(first, second, sample_weight)
        # Every row has the same score only before the first tree.
        if not self._history or not np.ptp(score):
            self._begin(labels, score, weight)
        elif not np.array_equal(labels, self._labels):
            raise InputError(
                "This objective is in the midst of training on other rows. Give each model its own, and for "
                "cross-validation, train the folds one after another."
            )
        found = self._objective(score)
        self._history.append(self._objective.thresholds)
        return found

    @property
    def thresholds_(self) -> np.ndarray:
        """The thresholds between the levels that training holds, (K-1,) if it holds all."""
        return self._thresholds(None)

    def distribution(self, scores: Numbers, rounds: int | None = None) -> OrdinalDistribution:
        """Turn raw scores into probabilities.

        Parameters
        ----------
        scores : array of shape (N,)
        rounds : int, optional
            How many rounds the scores come from, if not all that were trained.

        Returns
        -------
        OrdinalDistribution of shape (N, K)
        """
        logits = np.asarray(scores, np.float64).reshape(-1, 1) - self._thresholds(rounds)
        return OrdinalDistribution.from_logits(logits, link=self.link).placed_on(self._scale, self._observed)

    def predict_distribution(self, model: object, X: Features) -> OrdinalDistribution:
        """Predict with a model that was trained on this objective, at its best round if it stopped early.

        Parameters
        ----------
        model : a Booster of LightGBM or XGBoost, LGBMRegressor or XGBRegressor
        X : table or array of shape (N, P), or a DMatrix

        Returns
        -------
        OrdinalDistribution of shape (N, K)
        """
        booster: Any = model
        if hasattr(booster, "get_booster") or hasattr(booster, "num_boosted_rounds"):
            rounds = getattr(booster, "best_iteration", -1) + 1
            if hasattr(booster, "inplace_predict") and not hasattr(X, "get_label"):
                scores = booster.inplace_predict(X, iteration_range=(0, rounds), predict_type="margin")
            else:
                scores = booster.predict(X, output_margin=True, iteration_range=(0, rounds))
        else:
            inner = getattr(booster, "booster_", booster)
            rounds, judges = inner.best_iteration, [*next(iter(inner.best_score.values()), ())]
            if rounds > 0 and "l2" in (judges[:1] if inner.params.get("first_metric_only") else judges):
                raise InputError(
                    "LightGBM stopped this model by its own squared error, which means nothing for a latent score. "
                    'Train it again with metric="None", and with lightgbm_metric.'
                )
            scores = booster.predict(X, raw_score=True)
        return self.distribution(scores, rounds if rounds > 0 else None)

    def lightgbm_metric(
        self, first: object, second: object, weight: Numbers | None = None
    ) -> tuple[str, float, bool]:
        """The log loss, for early stopping: pass it as `feval`, or as `eval_metric` of `LGBMRegressor.fit`.

        Parameters
        ----------
        first, second, weight
            What LightGBM passes.

        Returns
        -------
        tuple
            Its name, its value, and that lower is better.
        """
        return "log_loss", self._log_loss(*_unpacked(first, second, weight)), False

    def xgboost_metric(
        self, first: object, second: object, sample_weight: Numbers | None = None
    ) -> float | tuple[str, float]:
        """The log loss, for early stopping: pass it as `custom_metric`, or as `eval_metric` of `XGBRegressor`.

        Parameters
        ----------
        first, second, sample_weight
            What XGBoost passes.

        Returns
        -------
        float, or its name and the float
        """
        loss = self._log_loss(*_unpacked(first, second, sample_weight))
        return ("log_loss", loss) if hasattr(second, "get_label") else loss

    def __deepcopy__(self, memo: dict) -> Self:
        """LightGBM copies its parameters, and a copy would keep the thresholds to itself."""
        return self

    def _begin(self, labels: np.ndarray, score: np.ndarray, weight: np.ndarray) -> None:
        self._values = np.unique(labels[weight > 0])
        if len(self._values) < 2:
            raise LevelError("The rows hold only one level. A fit needs at least 2.")
        # The boosters hand labels over in float32.
        values = [
            int(value) if value.is_integer() else float(str(np.float32(value)))
            for value in self._values.tolist()
        ]
        self._scale = Levels(values if self.levels is None else self.levels)
        if (observed := self._scale.find(np.array(values))).min() < 0:
            if self._scale.labels.dtype != object or not set(values) <= set(range(len(self._scale))):
                raise LevelError(
                    f"The labels {listing(values)} are neither the levels {listing(self._scale.labels)} nor, for text, their ranks."
                )
            observed = np.array(values)
        self._values, self._observed = self._values[np.argsort(observed)], np.sort(observed)
        ranks = self._ranks(labels).clip(0)
        start = self._family.null_thresholds(np.bincount(ranks, weight)) + np.average(score, weights=weight)
        self._labels, self._history = labels.copy(), []
        self._objective = LatentObjective(self._family, ranks, weight, start, rounds_per_step=1)

    def _ranks(self, labels: np.ndarray) -> np.ndarray:
        """-1 for a level that training lacks."""
        order = np.argsort(self._values)
        ranks = order[np.searchsorted(self._values, labels, sorter=order).clip(max=len(order) - 1)]
        return np.where(self._values[ranks] == labels, ranks, -1)

    def _thresholds(self, rounds: int | None) -> np.ndarray:
        if not self._history:
            raise InputError(
                "This objective has no thresholds yet. Train a model with it first, in this process."
            )
        return self._history[-1 if rounds is None else min(rounds, len(self._history)) - 1]

    def _log_loss(self, labels: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
        weight = weight * ((ranks := self._ranks(labels)) >= 0)
        return float(
            self._family.row_terms(ranks.clip(0), score, self.thresholds_, weight).loss / weight.sum()
        )


def _unpacked(first: Any, second: Any, weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels, scores and weights, from either interface of either library."""
    labels, score = first, second
    if hasattr(second, "get_label"):
        labels, score, weight = second.get_label(), first, second.get_weight()
    if np.size(score) != np.size(labels):
        raise InputError(
            "This objective takes one score for each row. Use the Regressor, not the Classifier, and no num_class."
        )
    weight = np.ones(len(labels)) if weight is None or not len(weight) else weight
    labels, score, weight = (np.ravel(each).astype(np.float64) for each in (labels, score, weight))
    return labels, score, weight
