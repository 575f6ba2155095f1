"""Small linear fits that the learners lean on."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ordinate.core import Array, OrdinalDistribution
from ordinate.core.types import LinkName
from ordinate.data import Splits
from ordinate.models.learners.dense import DenseEncoder
from ordinate.models.learners.table import Fitted, Table, with_every_level
from ordinate.solver import Rows, Settings, solve, to_raw_origins

# In rows' worth of information: enough to keep a perfect predictor finite, and a rare dummy modest.
_FAINT_RIDGE, _MILD_RIDGE = 0.01, 3.0
_FEWEST_SPARSE_COLUMNS, _MOST_SPARSE_DENSITY = 60, 0.08


@dataclass(frozen=True)
class Latent:
    """A cumulative model on some columns."""

    link: LinkName
    thresholds: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(
        cls,
        columns: Array,
        ranks: np.ndarray,
        weight: np.ndarray,
        link: LinkName,
        ridge: float = _FAINT_RIDGE,
    ) -> tuple[Latent, float]:
        """The model and its mean loss. Every rank up to the highest must occur."""
        rows = Rows(columns, ranks, ranks.max() + 1, weight)
        solution = solve(rows, Settings(link_name=link, alpha=ridge / weight.sum()), (0, columns.shape[1], 0))
        parameters = to_raw_origins(solution, solution.parameters[:, None])[:, 0]
        thresholds, slopes = np.split(parameters, [rows.size - 1])
        return cls(link, thresholds, slopes), solution.loss / weight.sum()

    @classmethod
    def of_score(
        cls, score: np.ndarray, ranks: np.ndarray, weight: np.ndarray, link: LinkName
    ) -> tuple[Latent, float]:
        """The stretch and thresholds that suit a score. One that points the wrong way is ignored."""
        fitted = cls.fit(score[:, None], ranks, weight, link)
        return fitted if fitted[0].slopes[0] >= 0 else cls.fit(0 * score[:, None], ranks, weight, link)

    def pmf(self, columns: np.ndarray) -> np.ndarray:
        logits = (columns.reshape(len(columns), len(self.slopes)) @ self.slopes - self.thresholds[:, None]).T
        return OrdinalDistribution.from_logits(logits, link=self.link).pmf


def linear_fits(table: Table, splits: Splits, link: LinkName) -> list[Latent]:
    """A ridge fit on each training split's dense columns, or on enough of its rows."""
    ridge, columns = _MILD_RIDGE * max(table.dense.shape[1] / 10, 1), table.dense
    if columns.shape[1] > _FEWEST_SPARSE_COLUMNS and (columns[:1000] != 0).mean() < _MOST_SPARSE_DENSITY:
        columns = sparse.csr_array(columns)
    chosen = [with_every_level(rows[:: -(-len(rows) // 50_000)], table.ranks) for rows, _ in splits]
    return [
        Latent.fit(columns[rows], table.ranks[rows], table.weight[rows], link, ridge)[0] for rows in chosen
    ]


@dataclass(frozen=True)
class LinearMember:
    encoder: DenseEncoder
    model: Latent

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        return self.model.pmf(self.encoder.encode(matrix))


def fit_linear(table: Table, fits: list[Latent]) -> Fitted:
    held_out = [fit.pmf(table.dense[rows]) for fit, (_, rows) in zip(fits, table.splits, strict=True)]
    thresholds = np.mean([fit.thresholds for fit in fits[table.kept]], 0)
    mean = Latent("logit", thresholds, np.mean([fit.slopes for fit in fits[table.kept]], 0))
    return Fitted(LinearMember(table.dense_encoder, mean), np.concatenate(held_out))
