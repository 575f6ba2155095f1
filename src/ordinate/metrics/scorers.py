"""The metrics as scikit-learn scorers."""

# Some names in annotations are imported only for type checkers.
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ordinate.core import Levels, OrdinalDistribution, one_of
from ordinate.core.types import Features, Labels, LevelOrder, RowWeights
from ordinate.errors import InputError
from ordinate.metrics import functions

if TYPE_CHECKING:
    from sklearn.utils.metadata_routing import MetadataRequest

LossName = Literal[
    "calibration_error",
    "log_loss",
    "macro_mean_absolute_error",
    "mean_absolute_error",
    "ranked_probability_score",
    "root_mean_squared_error",
]
GainName = Literal["accuracy", "concordance", "kendall_tau", "linear_kappa", "quadratic_kappa", "spearman"]
_NAMES = get_args(GainName) + get_args(LossName)
_OF_PROBABILITIES = ("calibration_error", "concordance", "log_loss", "ranked_probability_score")


def scorer(
    metric: GainName | LossName | Callable[..., float], *, levels: LevelOrder | None = None, **options: int
) -> Scorer:
    """A `scoring=` for cross-validation, from a metric or its name. Losses are negated, so higher is better.

    It takes the scale from the estimator, inside a Pipeline or a search too. For an estimator from another
    library, the scale is `levels`, or its numeric classes.

    Parameters
    ----------
    metric : str or function
        Any metric of `ordinate.metrics` but `confusion_matrix`.
    levels : sequence of K labels, optional
    **options
        Passed to the metric, such as `within` or `bins`.

    Returns
    -------
    Scorer
        Called as `(estimator, X, y, sample_weight=None)`, it gives a float.

    Examples
    --------
    >>> scorer("accuracy", within=1)
    Scorer(name='accuracy', levels=None, options={'within': 1})
    """
    name = one_of("metric", getattr(metric, "__name__", metric), _NAMES)
    return Scorer(name, levels, options)


@dataclass(frozen=True)
class Scorer:
    """A metric as scikit-learn calls it. `scorer` builds one, and describes the fields."""

    name: str
    levels: LevelOrder | None = None
    options: dict[str, Any] = field(default_factory=dict)
    _requests: dict[str, Any] = field(default_factory=dict, repr=False)

    def __call__(self, estimator: Any, X: Features, y: Labels, sample_weight: RowWeights = None) -> float:
        scale = Levels(self.levels) if self.levels is not None else _scale_of(estimator).covering(y)
        if self.name in _OF_PROBABILITIES:
            probabilities = estimator.predict_proba(X)
            pmf = np.zeros((len(probabilities), len(scale)))
            pmf[:, scale.encode(estimator.classes_)] = probabilities
            predicted: Any = OrdinalDistribution(pmf, scale)
        else:
            predicted = estimator.predict(X)
        metric = getattr(functions, self.name)
        value = metric(y, predicted, levels=scale, sample_weight=sample_weight, **self.options)
        return -value if self.name in get_args(LossName) else value

    def set_score_request(self, *, sample_weight: bool | str | None) -> Scorer:
        """Say whether scikit-learn's metadata routing should pass weights, as for its own scorers.

        Parameters
        ----------
        sample_weight : bool, str or None
            True to take them, False to score without them, or the name that they are passed under.

        Returns
        -------
        Scorer
            This one.
        """
        self._requests["sample_weight"] = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """What it asks of scikit-learn's metadata routing. Weights that nobody decided on are an error.

        Returns
        -------
        MetadataRequest
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._requests.get("sample_weight"))
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this before they pass weights on."""
        return True


def _scale_of(estimator: Any) -> Levels:
    if isinstance(getattr(estimator, "scale_", None), Levels):
        return estimator.scale_
    if hasattr(estimator, "best_estimator_"):
        return _scale_of(estimator.best_estimator_)
    if hasattr(estimator, "steps"):
        return _scale_of(estimator[-1])
    if not hasattr(estimator, "classes_"):
        raise InputError(f"{type(estimator).__name__} has no classes_. Give the scorer levels=.")
    return Levels.of(estimator.classes_)
