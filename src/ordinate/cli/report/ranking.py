"""Which questions matter most, and of which that can be claimed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordinate.cli.report.charts import BLUE, GREY, Bar, bars
from ordinate.cli.report.effects import Effect, Shares, effect_of
from ordinate.cli.report.page import Markup
from ordinate.cli.report.subject import Subject
from ordinate.cli.report.turns import turning

# A model that does not beat having none needs stronger evidence.
_SIGNIFICANT, _DECISIVE = 0.05, 0.001
# Without tests, only a large share is taken to be more than chance.
_LARGE_SHARE = 0.1


@dataclass(frozen=True)
class Ranking:
    table: pd.DataFrame
    effects: dict[str, Effect]
    """Of the questions whose link is clear, in order."""
    base: float
    is_tested: bool
    turns: dict[str, Effect]
    """Of the ratings that one slope does not describe."""

    @classmethod
    def of(cls, subject: Subject, is_better: bool) -> Ranking:
        model = subject.model
        if hasattr(model, "drivers"):
            table = model.drivers().fillna({"share": 0})
        else:
            table = pd.DataFrame({"share": model.feature_importances_}, model.feature_names_in_)
            table = table.sort_values("share", ascending=False).assign(ci_low=np.nan, ci_high=np.nan)
        if is_tested := hasattr(model, "fit_") and model.fit_.covariance is not None:
            is_clear = (table["p_value"] < (_SIGNIFICANT if is_better else _DECISIVE)) & model.converged_
        else:
            is_clear = (table["share"] >= _LARGE_SHARE) & is_better
        shares, turns = Shares(subject), turning(subject)
        is_clear &= ~table.index.isin(turns)
        effects = {name: effect for name in table.index[is_clear] if (effect := effect_of(shares, name))}
        return cls(table, effects, shares.base, is_tested, turns)

    def chart(self, subject: Subject, places: slice) -> list[Markup]:
        rows = [
            Bar(
                subject.title(name),
                row.share,
                row.ci_low,
                row.ci_high,
                BLUE if name in self.effects | self.turns else GREY,
            )
            for name, row in self.table.iloc[places].iterrows()
        ]
        return bars(rows, self.table[["share", "ci_high"]].max(axis=None) or 1)

    def caption(self, subject: Subject) -> str:
        unit = subject.unit
        if not hasattr(subject.model, "drivers"):
            meaning = f"How far the model's predictions move when each {unit} is shuffled, as a share of that for all."
        else:
            meaning = (
                f"Each {unit}'s share of the variation that they explain together, with its 95% interval."
            )
        if len(self.effects) == len(self.table):
            return meaning
        doubt = (
            "once the others are allowed for, the link could be chance, or rests on too few"
            if self.is_tested
            else "too little to rely on"
        )
        return f"{meaning} Grey: {doubt}."
