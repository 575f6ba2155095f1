"""LightGBM, driven round by round over several splits at once."""

import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from time import monotonic
from typing import Any

import numpy as np

from ordinate._utils.threads import map_threaded
from ordinate.data import Splits
from ordinate.errors import InputError
from ordinate.models.learners.table import NEVER, Deadline, Table

Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the training rows' scores, each row's gradient and curvature."""

_PARAMETERS = {
    "verbose": -1,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "None",
    "feature_pre_filter": False,
    # By default, a category with under ten rows in a leaf is ignored, which loses most of a postcode.
    "cat_smooth": 2,
    "min_data_per_group": 5,
}


@dataclass(frozen=True)
class Trees:
    """The mean of several boosters, held as LightGBM's text."""

    texts: list[str]
    """Empty for a booster that grew no tree."""

    @cached_property
    def _boosters(self) -> list[Any]:
        import lightgbm

        # What follows the trees is only a record of the settings, which `load` does not check.
        texts = ("".join(text.partition("end of trees\n")[:2]) for text in self.texts if text)
        return [lightgbm.Booster(model_str=text) for text in texts]

    def score(self, matrix: np.ndarray) -> np.ndarray:
        scores = (booster.predict(matrix, raw_score=True, **_threads()) for booster in self._boosters)
        return sum(scores, np.zeros(len(matrix))) / len(self.texts)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """SHAP values (N, P), then the base value."""
        parts = (booster.predict(matrix, pred_contrib=True, **_threads()) for booster in self._boosters)
        return sum(parts, np.zeros((len(matrix), matrix.shape[1] + 1))) / len(self.texts)

    def __getstate__(self) -> dict[str, Any]:
        return {"texts": self.texts}


def _threads() -> dict[str, int]:
    """On macOS, LightGBM's OpenMP threads crash if the user has loaded torch's runtime too."""
    return {"num_threads": 1} if sys.platform == "darwin" and "torch" in sys.modules else {}


@lru_cache(maxsize=64)
def _silence(thread: threading.Thread) -> None:
    """LightGBM keeps its verbosity by thread, and sets it only when it reads parameters."""
    import lightgbm

    lightgbm.Dataset(np.zeros((1, 1)), params={"verbose": -1} | _threads()).construct()


def binned(table: Table, parameters: dict[str, Any]) -> Any:
    import lightgbm

    categorical = np.flatnonzero(table.is_categorical).tolist()
    options = _PARAMETERS | {"seed": table.seed} | _threads() | parameters
    labels = np.zeros(len(table.matrix))
    return lightgbm.Dataset(table.matrix, labels, categorical_feature=categorical, params=options).construct()


class Grower:
    """One booster for each split. Each starts from its own scores for all rows, and has its own objective."""

    def __init__(
        self, data: Any, splits: Splits, starts: list[np.ndarray], objectives: Sequence[Objective]
    ) -> None:
        import lightgbm

        self._objectives, self._boosters, self._pace = objectives, [], np.inf
        # LightGBM holds a subset's rows in their sorted order.
        self._places = [np.argsort(np.argsort(held_out)) for _, held_out in splits]
        self._starts = [[start[rows] for rows in split] for start, split in zip(starts, splits, strict=True)]
        # LightGBM aborts if no column can be split at all.
        can_split = any(map(data.feature_num_bin, range(data.num_feature())))
        for place, (train, held_out) in enumerate(splits if can_split else []):
            # Small tables gain more from a thread for each split than from threads within a tree.
            options = data.params | {"objective": "none", "seed": data.params["seed"] + place}
            options |= {"num_threads": 1} if len(splits) > 1 else {}
            rows = data if len(train) == data.num_data() else data.subset(train.tolist())
            booster = lightgbm.Booster(options, rows)
            if len(held_out):
                booster.add_valid(data.subset(held_out.tolist()), "held out")
            self._boosters.append(booster)

    def grow(self, rounds: int, deadline: Deadline) -> None:
        # So that the splits stay level, a round that might be the last is taken by all before the next.
        if rounds > 1 and deadline.left < rounds * self._pace:
            for _ in range(rounds):
                if deadline.left > 0:
                    self.grow(1, NEVER)
            return

        def grow_one(place: int) -> None:
            _silence(threading.current_thread())
            objective, start = self._objectives[place], self._starts[place][0]
            for _ in range(rounds):
                self._boosters[place].update(fobj=lambda score, _: objective(score + start))

        began = monotonic()
        map_threaded(grow_one, range(len(self._boosters)))
        self._pace = 2 * (monotonic() - began) / rounds

    def held_out_scores(self) -> list[np.ndarray]:
        scores = [start.copy() for _, start in self._starts]
        for score, places, booster in zip(filter(len, scores), self._places, self._boosters, strict=False):
            # LightGBM keeps these up to date, but shows them only to a metric.
            booster.eval_valid(
                lambda grown, _, score=score, places=places: (
                    "",
                    len(np.add(score, grown[places], out=score)),
                    False,
                )
            )
        return scores

    def sizes(self) -> list[int]:
        """The trees so far. A round that finds no split adds none."""
        return [booster.current_iteration() for booster in self._boosters]

    def trees(self, sizes: list[int], kept: slice) -> Trees:
        pairs = zip(self._boosters[kept], sizes[kept], strict=True)
        texts = [booster.model_to_string(num_iteration=size) if size else "" for booster, size in pairs]
        return Trees(texts or [""])


def by_main_names(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """LightGBM ignores a name that it does not know, and an alias whose main name is set too."""
    # It publishes its names in no other way.
    from lightgbm.basic import _ConfigAliases

    names = _ConfigAliases._get_all_param_aliases()  # noqa: SLF001
    main = {alias: name for name, aliases in names.items() for alias in aliases}
    found: dict[str, Any] = {}
    for alias, value in parameters.items():
        if alias not in main:
            close = get_close_matches(str(alias), main, 1)
            raise InputError(
                f"LightGBM has no parameter {alias!r}." + (f" Did you mean {close[0]!r}?" if close else "")
            )
        if main[alias] in found:
            raise InputError(f"lightgbm_params sets {main[alias]!r} twice, under two of its names. Keep one.")
        found[main[alias]] = value
    return found
