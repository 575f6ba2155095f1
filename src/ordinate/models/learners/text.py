"""Free text as TF-IDF of words, pairs of words and parts of words. They are hashed, so a model holds no text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

_HASHES = 2**21
_WORDS = {"ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s.,]"}
_PARTS = {"analyzer": "char_wb", "ngram_range": (3, 5)}
# Parts of words make up for having few words to learn from. Past this they add little but time.
_MOST_CHARACTERS_FOR_PARTS = 4_000_000

_WORD_WEIGHT = 2.5


@dataclass(frozen=True)
class Vocabulary:
    hashes: np.ndarray
    """Those that two or more rows hold. The parts of words follow the words."""
    weights: np.ndarray

    @classmethod
    def learn(cls, column: pd.Series) -> tuple[Vocabulary, sparse.csr_array]:
        """The vocabulary, and the column in its terms."""
        codes, texts = _distinct(column)
        counts = _counts(texts, has_parts=sum(map(len, texts)) <= _MOST_CHARACTERS_FOR_PARTS)
        # The rows that hold each text, but for a repeat of the whole table.
        rows = (rows := np.bincount(codes, minlength=len(texts))) // np.gcd.reduce(rows)
        holders = np.bincount(counts.indices, rows.repeat(np.diff(counts.indptr)), 1)
        hashes = np.flatnonzero(holders > 1).astype(np.int32)
        weights = (1 + np.log(rows.sum() / holders[hashes])) * np.where(hashes < _HASHES, _WORD_WEIGHT, 1)
        vocabulary = cls(hashes, weights.astype(np.float32))
        return vocabulary, vocabulary._weighted(counts)[codes]

    def bag(self, column: pd.Series) -> sparse.csr_array:
        codes, texts = _distinct(column)
        return self._weighted(_counts(texts, has_parts=self.hashes.max(initial=0) >= _HASHES))[codes]

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        places = np.searchsorted(self.hashes, counts.indices).astype(np.int32)
        is_known = np.append(self.hashes, np.int64(-1))[places] == counts.indices
        starts, places = np.append(0, is_known.cumsum())[counts.indptr], places[is_known]
        values = (1 + np.log(counts.data[is_known])) * self.weights[places]
        bag = sparse.csr_array((values, places, starts), (counts.shape[0], len(self.hashes)))
        return normalize(bag, copy=False) if bag.nnz else bag


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A missing text has the code -1, and so is the last: an empty one."""
    codes, texts = pd.factorize(column)
    return codes % (len(texts) + 1), [*map(str, texts), ""]


def _counts(texts: list[str], has_parts: bool) -> sparse.csr_array:
    options = {"n_features": _HASHES, "norm": None, "alternate_sign": False, "dtype": np.float32}
    counts = [
        HashingVectorizer(**options, **kind).transform(texts) for kind in (_WORDS, _PARTS)[: 1 + has_parts]
    ]
    return sparse.csr_array(sparse.hstack(counts, "csr"))
