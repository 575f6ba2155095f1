"""The ensemble as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from numbers import Real
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ordinate._utils import extras
from ordinate.core.types import ClassWeight, DecodeRule, LevelOrder, Seed
from ordinate.errors import InputError
from ordinate.models.learners.base import TableLearner, require_above
from ordinate.models.learners.blend import NAMES, BlendMember, fit_blend
from ordinate.models.learners.table import Deadline, Fitted, Table

# The rest of the budget is for blending, and for members that stop a little late.
_SHARE_FOR_MEMBERS = 0.85
_MOST_CELLS_FOR_EIGHT_FOLDS = 400_000


class OrdinalEnsemble(TableLearner):
    """The choice for just predicting well: a blend of five unlike models, weighted by how they do out of fold.

    Parameters
    ----------
    members : dict of classifiers by name, or a list of them, optional
        Further members: any scikit-learn classifiers with `predict_proba`, which learn the ranks as classes. A
        Pipeline gets X as it is; any other gets it standardised, filled in and one-hot encoded.
    time_budget : float, optional
        The seconds that `fit` may take. Members stop early or are left out, so the result depends on the machine.
    levels, decode, class_weight, random_state, verbose
        As in `OrdinalBoosting`.

    Attributes
    ----------
    weights_ : Series
        Each member's share of the blend.
    scores_ : Series
        Each member's out-of-fold ranked probability score, and the blend's.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> list(OrdinalEnsemble(random_state=0).fit(X, np.digitize(X[:, 0], [-1, 1])).weights_.index)
    ['linear', 'latent boosting', 'binary boosting', 'extra trees', 'network']
    """

    member_: BlendMember

    def __init__(
        self,
        *,
        members: Mapping[str, BaseEstimator] | Sequence[BaseEstimator] | None = None,
        time_budget: float | None = None,
        levels: LevelOrder | None = None,
        decode: DecodeRule = "median",
        class_weight: ClassWeight | None = None,
        random_state: Seed | None = None,
        verbose: bool = False,
    ) -> None:
        self.members = members
        self.time_budget = time_budget
        super().__init__(levels, decode, class_weight, random_state, verbose)

    @property
    def weights_(self) -> pd.Series:
        """Each member's share of the blend."""
        return pd.Series(self.member_weights_, name="weight")

    @property
    def scores_(self) -> pd.Series:
        """Each member's out-of-fold ranked probability score, then the blend's."""
        return pd.Series(self.member_scores_, name="ranked_probability_score")

    def _checked(self, X: Any, reset: bool) -> Any:
        if reset:
            extras.require("OrdinalEnsemble", "lightgbm")
            require_above(0, Real, time_budget=1 if self.time_budget is None else self.time_budget)
            self._deadline = Deadline(monotonic() + _SHARE_FOR_MEMBERS * (self.time_budget or np.inf))
        return super()._checked(X, reset)

    def _folds(self, matrix: np.ndarray) -> int:
        """Twice the folds give each model more rows, and the blend more models, where that is cheap."""
        indicators = sum(map(len, getattr(self.encoder_, "categories", ())))
        return 8 if len(matrix) * (matrix.shape[1] + indicators / 4) <= _MOST_CELLS_FOR_EIGHT_FOLDS else 4

    def _fit_table(self, table: Table) -> Fitted:
        fitted, self.member_weights_, self.member_scores_ = fit_blend(
            table, self._classifiers(), self._deadline
        )
        return fitted

    def _member_pmf(self, matrix: np.ndarray, raw: Any) -> np.ndarray:
        return self.member_.pmf(matrix, raw)

    def _classifiers(self) -> dict[str, Any]:
        given: Any = [] if self.members is None else self.members
        if not isinstance(given, Mapping | list | tuple):
            raise InputError("members must be a dict of classifiers by name, or a list of them.")
        named: dict[str, Any] = {}
        for entry in given.items() if isinstance(given, Mapping) else given:
            name, classifier = entry if isinstance(entry, tuple) else (type(entry).__name__, entry)
            if not hasattr(classifier, "predict_proba"):
                raise InputError(f"{classifier!r} has no predict_proba. Wrap it in CalibratedClassifierCV.")
            if name in named or name in NAMES:
                raise InputError(
                    f"There is already a member called {name!r}. Give members as a dict, with other names."
                )
            named[name] = classifier
        return named
