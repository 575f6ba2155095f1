"""How the model does on rows that it has not seen, beside having no model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from ordinate._utils.progress import progress
from ordinate.calibration import OutOfFold
from ordinate.cli.report.charts import percent
from ordinate.cli.report.subject import Subject
from ordinate.cli.saved import decoding_rule
from ordinate.cli.validation import BASELINE, Folds, held_out_of, scores
from ordinate.core import OrdinalDistribution

_MOST_ROWS_TO_CROSS_VALIDATE = 50_000


@dataclass(frozen=True)
class Trust:
    held_out: OutOfFold
    scores: pd.DataFrame
    is_better: bool
    """Than no model, by more than chance would give one time in twenty."""
    size: float

    @classmethod
    def of(cls, subject: Subject, frame: pd.DataFrame) -> Trust:
        ours, is_counted = _held_out(subject, frame), bool(subject.recipe.formula.frequency_weights)
        scale = ours.distribution.scale
        assert scale is not None
        ranks, weight = scale.encode(ours.y), np.ones(len(ours.y)) if ours.weight is None else ours.weight
        counts = np.bincount(ranks, weight, len(scale))
        naive = OrdinalDistribution(np.tile(counts / counts.sum(), (len(ranks), 1)), scale)
        is_above = ranks[:, None] > np.arange(len(scale) - 1)
        gain = ((naive.exceedance - is_above) ** 2 - (ours.distribution.exceedance - is_above) ** 2).sum(1)
        mean, units = np.average(gain, weights=weight), pd.factorize(ours.units)[0]
        if is_counted and not ours.are_groups:
            spread, degrees = weight @ (gain - mean) ** 2, weight.sum() - 1
        else:
            spread, degrees = (np.bincount(units, weight * (gain - mean)) ** 2).sum(), units.max()
        is_better = mean > max(special.stdtrit(degrees, 0.95) * np.sqrt(spread) / weight.sum(), 1e-9)
        table = {
            "this model": scores(ours, decoding_rule(subject.model, None)),
            BASELINE: scores(replace(ours, distribution=naive)),
        }
        return cls(
            ours, pd.DataFrame(table), bool(is_better), weight.sum() if is_counted else len(set(ours.rows))
        )

    @property
    def gain(self) -> float:
        ours, naive = self.scores.loc["ranked_probability_score"]
        return 1 - ours / naive

    def verdict(self, subject: Subject) -> str:
        tried = f"Tried on {subject.counted(self.size)} that it had not seen"
        if not self.is_better:
            return (
                f"The model predicts no better than no model, chance aside. {tried}, it made no clear gain."
            )
        strength = (
            "little"
            if self.gain < 0.05
            else "some"
            if self.gain < 0.2
            else "a fair part"
            if self.gain < 0.6
            else "most"
        )
        return (
            f"The model accounts for {strength} of the outcome. "
            f"{tried}, its forecasts had {percent(self.gain)} less error than having no model."
        )


def _held_out(subject: Subject, frame: pd.DataFrame) -> OutOfFold:
    if subject.recipe.arguments.model != "linear":
        return held_out_of(subject.recipe, subject.model)
    folds, tested = (
        Folds(subject.recipe, frame, 5, True, None if len(frame) <= _MOST_ROWS_TO_CROSS_VALIDATE else 1),
        [],
    )
    with progress("report", len(folds.splits), True, "fit") as bar:
        for fold in folds.predictions("linear"):
            tested.append(fold)
            bar.update()
    return folds.pooled(tested)
