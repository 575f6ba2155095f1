"""Extremely randomised trees on the indicators "above k?", kept as plain arrays."""

from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from ordinate._utils.threads import map_threaded
from ordinate.core import blocks
from ordinate.models.learners.dense import DenseEncoder
from ordinate.models.learners.table import NEVER, Deadline, Fitted, Table

_TREES, _MOST_ROWS_PER_TREE, _MOST_OUTPUTS = 192, 30_000, 3


@dataclass(frozen=True)
class ForestMember:
    """All trees' splits, end to end."""

    encoder: DenseEncoder
    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2). A negative child c is the leaf ~c, and so is a negative root."""
    leaves: np.ndarray
    """(leaves, K) probabilities."""

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        def block_pmf(rows: slice) -> np.ndarray:
            return self._leaves_of(self.encoder.encode(matrix[rows])).mean(0, dtype=np.float64)

        pmf = np.concatenate(map_threaded(block_pmf, blocks(len(matrix), 4 * len(self.roots))))
        return pmf / pmf.sum(1, keepdims=True)

    def _leaves_of(self, dense: np.ndarray) -> np.ndarray:
        reached = np.repeat(self.roots, len(dense))
        walkers = np.flatnonzero(reached >= 0)
        nodes, offsets = reached[walkers], walkers % max(len(dense), 1) * dense.shape[1]
        while len(walkers):
            goes_right = dense.take(offsets + self.column.take(nodes)) > self.threshold.take(nodes)
            reached[walkers] = nodes = self.children.take(2 * nodes + goes_right)
            going = np.flatnonzero(nodes >= 0)
            walkers, nodes, offsets = walkers.take(going), nodes.take(going), offsets.take(going)
        return self.leaves.take(~reached, axis=0).reshape(len(self.roots), len(dense), -1)


def fit_forest(table: Table, deadline: Deadline = NEVER) -> Fitted:
    """Some trees train on each split, so that the forest can be judged; the rest train on every row."""
    from sklearn.tree import ExtraTreeRegressor

    dense = table.dense if table.dense.size else np.zeros((len(table.ranks), 1), np.float32)
    # Neighbouring indicators are summed, as each output costs the splitter another pass.
    edges = np.unique(np.linspace(0, table.size - 1, _MOST_OUTPUTS + 1).round())
    above = table.ranks[:, None].clip(edges[:-1], edges[1:])
    trees = _TREES // (1 if len(table.ranks) < 2_500 else 2 if len(table.judged) > 1 else 4)
    judged = table.splits[: len(table.judged)]
    splits = [*judged, *[(table.training, table.training[:1])] * (2 * table.refits or len(judged) // 2)]

    def grow(place: int) -> tuple[Any, np.ndarray, np.ndarray]:
        rng = np.random.default_rng([table.seed, place])
        rows, held_out = splits[place % len(splits)]
        if len(rows) > _MOST_ROWS_PER_TREE:
            rows = rng.choice(rows, _MOST_ROWS_PER_TREE, replace=False)
        model = ExtraTreeRegressor(
            min_samples_leaf=max(1, len(rows) // 1000),
            max_features=max(min(dense.shape[1], 12), dense.shape[1] // 3),
            random_state=rng.integers(2**31),
        )
        tree = model.fit(inputs := dense[rows], above[rows], table.weight[rows], check_input=False).tree_
        cells = tree.apply(inputs) * table.size + table.ranks[rows]
        counts = np.bincount(cells, table.weight[rows], tree.node_count * table.size).reshape(-1, table.size)
        pmf = (counts / np.maximum(counts.sum(1, keepdims=True), np.finfo(float).tiny)).astype(np.float32)
        return tree, pmf[tree.children_left < 0], pmf[tree.apply(dense[held_out])]

    # Two for each split show their noise, and how many more there is time for.
    began, grown = monotonic(), map_threaded(grow, range(2 * len(splits)))
    affordable = len(grown) * (1 + deadline.left / max(monotonic() - began, 1e-6))
    grown += map_threaded(grow, range(len(grown), int(min(trees, affordable))))
    kept = [
        each for place, each in enumerate(grown) if not table.refits or place % len(splits) >= len(judged)
    ]
    roots, columns, thresholds, children, splits_before, leaves_before = [], [], [], [], 0, 0
    for tree, leaves, _ in kept:
        is_split = tree.children_left >= 0
        leaf = leaves_before + (~is_split).cumsum() - 1
        place = np.where(is_split, splits_before + is_split.cumsum() - 1, ~leaf)
        roots.append(place[0])
        columns.append(tree.feature[is_split])
        thresholds.append(tree.threshold[is_split])
        children.append(place[np.c_[tree.children_left, tree.children_right][is_split]])
        splits_before, leaves_before = splits_before + is_split.sum(), leaves_before + len(leaves)
    member = ForestMember(
        table.dense_encoder,
        np.array(roots, np.int32),
        np.concatenate(columns, dtype=np.int32),
        np.concatenate(thresholds, dtype=np.float32),
        np.concatenate(children, dtype=np.int32),
        np.concatenate([leaves for _, leaves, _ in kept]),
    )
    # Each held-out row meets few trees, whose noise the whole forest averages away.
    total = table.weight[table.held_out].sum()
    means, noise = [], 0.0
    for place, (_, rows) in enumerate(judged):
        pmfs = np.array([pmf for *_, pmf in grown[place :: len(splits)]], np.float64)
        means.append(pmfs.mean(0))
        spread = pmfs[..., :-1].cumsum(-1).var(0, ddof=1).mean(1)
        noise += table.weight[rows] @ spread * (1 / len(pmfs) - 1 / len(kept)) / total
    held_out = np.concatenate(means)
    return Fitted(member, held_out / held_out.sum(1, keepdims=True), noise)
