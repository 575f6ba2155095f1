"""Shapley shares of a least-squares fit: what each player's columns add, averaged over the orders of entry."""

from dataclasses import dataclass
from itertools import permutations
from math import factorial

import numpy as np
from scipy import special

from ordinate.core import blocks

MOST_EXACT_PLAYERS = 12
_RIDGE, _DEPENDENT = 1e-10, 1e-7


@dataclass(frozen=True)
class Game:
    needs: np.ndarray
    """(P, G): the players that each column needs. An interaction's enters with the last of its own, and one with none first."""
    rows: float
    """If finite, R-squared is adjusted for the columns that this many rows would fit by chance."""

    @property
    def players(self) -> int:
        return self.needs.shape[1]

    def orders(self, count: int) -> np.ndarray:
        """All orders if there are no more than `count`; else seeded ones, each with its reverse."""
        if factorial(min(self.players, 20)) <= count:
            return np.array(list(permutations(range(self.players))))
        half = np.random.default_rng(0).permuted(np.tile(np.arange(self.players), (count // 2, 1)), axis=1)
        return np.vstack([half, half[:, ::-1]])

    def explained(self, covariance: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """R-squared (M, G + 1) with none, one, ... all of the players of each order. The outcome's row is the last."""
        units = np.sqrt(np.where(covariance.diagonal() > 1e-14, covariance.diagonal(), np.inf))
        matrix, size = covariance / units / units[:, None] + _RIDGE * np.eye(len(units)), len(self.needs)
        found = []
        for some in blocks(len(orders), size * max(size, self.players) // 4):
            entries = (self.needs * (1 + orders[some].argsort(1))[:, None]).max(2)
            columns = np.c_[entries.argsort(1, kind="stable"), np.full(len(entries), size)]
            # The last row of a Cholesky factor has what each column adds to those before it.
            root = np.linalg.cholesky(matrix[columns[:, :, None], columns[:, None]])
            is_new = root.diagonal(0, 1, 2)[:, :-1] ** 2 > _DEPENDENT
            is_in = np.sort(entries)[:, None] <= np.arange(self.players + 1)[:, None]
            fitted, used = (
                np.einsum("mgp,mp->mg", is_in, each * is_new) for each in (root[:, -1, :-1] ** 2, 1.0)
            )
            found.append(1 - (1 - fitted) / np.maximum(1 - used / (self.rows - 1), 1 / self.rows))
        return np.vstack(found)

    def sampled(self, covariance: np.ndarray, orders: np.ndarray) -> np.ndarray:
        gains = np.diff(self.explained(covariance, orders))
        return np.take_along_axis(gains, orders.argsort(1), 1).mean(0)

    def exact(self, covariance: np.ndarray) -> np.ndarray:
        orders, count = _covering_orders(self.players), self.players
        subsets, by_subset = np.arange(2**count), np.empty(2**count)
        by_subset[np.c_[0 * orders[:, 0], (2**orders).cumsum(1)]] = self.explained(covariance, orders)
        members = subsets[:, None] >> np.arange(count) & 1
        weights = 1 / count / special.comb(count - 1, members.sum(1).clip(max=count - 1))
        return weights @ (by_subset[subsets[:, None] | 2 ** np.arange(count)] - by_subset[:, None])


def _covering_orders(players: int) -> np.ndarray:
    """The fewest orders that have every subset at the start of one: de Bruijn's symmetric chains."""
    chains: list[tuple[list[int], list[int]]] = [([], [])]
    for new in range(players):
        shorter = [([*start, new], growth[:-1]) for start, growth in chains if growth]
        chains = [(start, [*growth, new]) for start, growth in chains] + shorter
    return np.array([list(dict.fromkeys([*start, *growth, *range(players)])) for start, growth in chains])
