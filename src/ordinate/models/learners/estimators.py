"""The table learners as scikit-learn estimators."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils import extras
from ordinate.core.types import ClassWeight, DecodeRule, Features, LevelOrder, LinkName, Numbers, Seed
from ordinate.errors import InputError, listing
from ordinate.models.learners.base import TableLearner, require_above
from ordinate.models.learners.boosted import BOOSTING_PARAMETERS, BoostedMember, fit_boosted
from ordinate.models.learners.encoding import TableEncoder
from ordinate.models.learners.network_training import Shape, fit_network
from ordinate.models.learners.table import Fitted, Table
from ordinate.models.learners.trees import by_main_names

_OWNED = {
    "num_iterations": "Use n_estimators.",
    "monotone_constraints": "Use OrdinalBoosting's own monotone_constraints.",
    "categorical_feature": "Make those columns Categorical.",
    **dict.fromkeys(["early_stopping_round", "early_stopping_min_delta", "metric"], "Use early_stopping."),
    **dict.fromkeys(
        ["is_unbalance", "scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction"],
        "Use class_weight.",
    ),
    **dict.fromkeys(
        ["objective", "num_class", "linear_tree", "boosting"],
        "For a LightGBM call of your own, use OrdinalObjective.",
    ),
}


class OrdinalBoosting(TableLearner):
    """LightGBM on the cumulative likelihood: one latent score, with learned thresholds.

    The score is a linear model plus trees. Up to 40,000 rows it is the mean of four boosters, stopped and
    calibrated on their out-of-fold rows; past that, one booster holds out a tenth.

    Parameters
    ----------
    n_estimators : int
        The most rounds; with `early_stopping=False`, the exact number, for one booster on all rows.
    learning_rate, num_leaves
        As in LightGBM.
    early_stopping : bool
        Whether held-out rows choose the number of rounds.
    monotone_constraints : dict by column name, or one value for each column
        1 if the level may only rise with the column, -1 if it may only fall, 0 if free.
    lightgbm_params : dict, optional
        Other LightGBM parameters, by any of their names.
    link, levels, decode, class_weight
        As in `OrdinalRegression`.
    random_state : int or RandomState, optional
        Repeats a fit.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    thresholds_ : ndarray
        Between the observed levels, in the units of `latent_score`.

    Examples
    --------
    >>> from ordinate.datasets import load_job_durations
    >>> X = load_job_durations()
    >>> y = X.pop("duration")
    >>> model = OrdinalBoosting(n_estimators=40, random_state=0).fit(X, y)
    >>> model.predict_distribution(X).pmf.shape, model.contributions(X[:5]).shape
    ((4331, 4), (5, 8))
    """

    member_: BoostedMember

    def __init__(
        self,
        *,
        n_estimators: int = 1000,
        learning_rate: float = 0.25,
        num_leaves: int = 24,
        early_stopping: bool = True,
        monotone_constraints: Mapping[str, int] | Numbers | None = None,
        lightgbm_params: dict[str, Any] | None = None,
        link: LinkName = "logit",
        levels: LevelOrder | None = None,
        decode: DecodeRule = "median",
        class_weight: ClassWeight | None = None,
        random_state: Seed | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.early_stopping = early_stopping
        self.monotone_constraints = monotone_constraints
        self.lightgbm_params = lightgbm_params
        self.link = link
        super().__init__(levels, decode, class_weight, random_state, verbose)

    @property
    def thresholds_(self) -> np.ndarray:
        """The thresholds between the observed levels, (K-1,) if all are observed."""
        return self.member_.top.thresholds

    @property
    def best_iteration_(self) -> int:
        """The round at which boosting did best on held-out rows, and was cut. 0 if no tree helped."""
        return max(text.count("\nTree=") for text in self.member_.trees.texts)

    def latent_score(self, X: Features) -> np.ndarray:
        """Compute each row's score: P(Y <= k) is the link's CDF at thresholds_[k] - score.

        Parameters
        ----------
        X : table or array of shape (N, P)

        Returns
        -------
        ndarray of shape (N,)
        """
        matrix = self._encoded(X)
        return self.member_.score(matrix) * self.member_.top.slopes[0]

    def contributions(self, X: Features) -> pd.DataFrame:
        """Split each row's latent score into SHAP values.

        Parameters
        ----------
        X : table or array of shape (N, P)

        Returns
        -------
        DataFrame of shape (N, P + 1)
            One column for each of X's, then "base". Each row sums to its `latent_score`.

        References
        ----------
        Lundberg and Lee (2017). A unified approach to interpreting model predictions. NeurIPS.
        """
        matrix = self._encoded(X)
        by_encoded = self.member_.contributions(matrix)
        values = np.zeros((self.n_features_in_ + 1, len(matrix)))
        np.add.at(values, np.append(self._table_encoder("contributions").sources, -1), by_encoded.T)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values.T, index, [*self._column_names(), "base"])

    def _fit_table(self, table: Table) -> Fitted:
        extras.require("OrdinalBoosting", "lightgbm")
        require_above(0, n_estimators=self.n_estimators)
        require_above(1, num_leaves=self.num_leaves)
        require_above(0, Real, learning_rate=self.learning_rate)
        if "class_weight" in (self.lightgbm_params or {}):
            raise InputError("Give class_weight to OrdinalBoosting itself, not in lightgbm_params.")
        given = by_main_names(self.lightgbm_params or {})
        if given.get("boosting") in ("gbdt", "gbrt"):
            del given["boosting"]
        for name in given.keys() & _OWNED.keys():
            raise InputError(f"lightgbm_params cannot set {name!r} or its aliases. {_OWNED[name]}")
        parameters = dict(BOOSTING_PARAMETERS, learning_rate=self.learning_rate, num_leaves=self.num_leaves)
        if self.monotone_constraints is not None:
            parameters["monotone_constraints"] = self._directions(self.monotone_constraints)
        # LightGBM would otherwise ignore the fraction.
        parameters |= (
            {"bagging_freq": 1} if "bagging_fraction" in given and "data_sample_strategy" not in given else {}
        )
        parameters |= given
        return fit_boosted(table, self.link, parameters, self.n_estimators, self.early_stopping)

    def _directions(self, given: Any) -> list[int]:
        """The constraint on each encoded column."""
        names, encoder = self._column_names(), self._table_encoder("monotone_constraints")
        if isinstance(given, Mapping):
            if unknown := set(given) - set(names):
                raise InputError(
                    f"monotone_constraints names {listing(unknown)}; the columns are {listing(names)}."
                )
            given = [given.get(name, 0) for name in names]
        if np.shape(given) != (len(names),) or not np.isin(given, (-1, 0, 1)).all():
            raise InputError(f"monotone_constraints needs -1, 0 or 1 for each of the {len(names)} columns.")
        for name, kind, direction in zip(names, encoder.kinds, given, strict=True):
            if direction and kind in ("category", "date", "text"):
                raise InputError(
                    f"{name!r} is a {kind}. Make it a number or an ordered Categorical to constrain it."
                )
        return np.array(given, int)[encoder.sources].tolist()

    def _table_encoder(self, feature: str) -> TableEncoder:
        if not isinstance(self.encoder_, TableEncoder):
            raise InputError(
                f"A wide sparse matrix is digested, which rules out {feature}. Fit to a dense one."
            )
        return self.encoder_


class OrdinalMLP(TableLearner):
    """A neural network for tables: one shared score, plus damped terms for each cut.

    Numbers get learned sine features. Copies are bagged and stopped as in `OrdinalBoosting`.

    Parameters
    ----------
    width, depth : int
        Of the hidden layers.
    effort : float
        Multiplies the number of training steps, which grows with the root of the number of rows.
    device : str
        Where to train. Any other than "cpu", such as "cuda", needs torch. Prediction runs on the CPU.
    levels, decode, class_weight, random_state, verbose
        As in `OrdinalBoosting`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = OrdinalMLP(random_state=0).fit(X, np.digitize(abs(X[:, 0]), [0.5, 1.2]))
    >>> model.predict([[0, 0], [-2, 0]])
    array([0, 2])
    """

    def __init__(
        self,
        *,
        width: int = 64,
        depth: int = 2,
        effort: float = 1.0,
        device: str = "cpu",
        levels: LevelOrder | None = None,
        decode: DecodeRule = "median",
        class_weight: ClassWeight | None = None,
        random_state: Seed | None = None,
        verbose: bool = False,
    ) -> None:
        self.width = width
        self.depth = depth
        self.effort = effort
        self.device = device
        super().__init__(levels, decode, class_weight, random_state, verbose)

    def _fit_table(self, table: Table) -> Fitted:
        if self.device != "cpu":
            extras.require(f"OrdinalMLP on {self.device}", "torch")
            import torch

            if str(self.device).startswith("cuda") and not torch.cuda.is_available():
                raise InputError(f"device is {self.device!r}, but torch finds no GPU. Use device='cpu'.")
        require_above(0, width=self.width, depth=self.depth)
        require_above(0, Real, effort=self.effort)
        return fit_network(table, Shape(self.width, self.depth, effort=self.effort), self.device)
