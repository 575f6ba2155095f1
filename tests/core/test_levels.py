import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ordinate import LevelError, Levels

ORDER = ["low", "medium", "high"]
WORDS = ["high", "low", "medium", "low"]


@pytest.mark.parametrize(
    ("y", "levels"),
    [
        (WORDS, ORDER),
        (np.array(WORDS), np.array(ORDER)),
        (pd.Series(WORDS, dtype="string"), tuple(ORDER)),
        (pd.Series(WORDS, dtype="category"), ORDER),
        (pd.Categorical(WORDS, ORDER, ordered=True), None),
        (pd.DataFrame({"y": pd.Categorical(WORDS, ORDER, ordered=True)}), None),
        (pl.Series(WORDS, dtype=pl.Enum(ORDER)), None),
        (pl.Series(WORDS, dtype=pl.Categorical), ORDER),
        (pl.DataFrame({"y": pl.Series(WORDS, dtype=pl.Enum(ORDER))}), None),
        ([9, 1, 2, 1], None),
        ([-1, -3, -2, -3], None),
        ([1.5, 0.5, 1, 0.5], None),
        (pd.Series([9, 1, 2, 1], dtype="Int64"), None),
        (pd.Series([9, 1, 2, 1], dtype="category"), None),
        (np.array([[9], [1], [2], [1]], dtype=np.uint8), None),
        (np.array([0.3, 0.1, 0.2, 0.1], dtype=np.float32), [0.1, 0.2, 0.3]),
        (torch.tensor([0, 2, 1, 2]), [2, 1, 0]),
        (["3+", 1, 2, 1], [1, 2, "3+"]),
    ],
)
def test_order_comes_from_levels_then_dtype_then_value(y, levels):
    assert Levels.of(y, levels).encode(y).tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize("y", [WORDS, pd.Series(WORDS, dtype="category"), pl.Series(WORDS)])
def test_text_without_an_order_is_refused(y):
    with pytest.raises(LevelError, match=r"levels=\['high', 'low', 'medium'\]"):
        Levels.of(y)


@pytest.mark.parametrize(
    ("y", "levels", "message"),
    [
        (["low", "severe"], ORDER, "'severe'"),
        ([0, 1, 2], ORDER, "ranks"),
        ([1, 2, 3], range(3), r"range\(1, 4\)"),
        ([0, 1.5], range(3), "1.5"),
        (["low", None], ORDER, "missing"),
        (["low", np.nan], ORDER, "missing"),
        (pd.Series(["low", pd.NA], dtype="string"), ORDER, "missing"),
        (pd.Categorical(["low", None], ORDER, ordered=True), None, "missing"),
        (pl.Series(["low", None], dtype=pl.Enum(ORDER)), None, "missing"),
        ([1, 2, np.nan], None, "missing"),
        ([1, 1], None, "at least 2"),
        ([1], [1, 2, 1], "once"),
        ([1], {1, 2}, "in order"),
        ([1], "low,high", "in order"),
        ([1], 5, "range"),
    ],
)
def test_bad_labels_and_scales_are_named(y, levels, message):
    with pytest.raises(LevelError, match=message):
        Levels.of(y, levels).encode(y)


@given(st.lists(st.integers(-50, 50) | st.text(max_size=3), min_size=2, max_size=8, unique=True), st.data())
def test_decode_and_encode_are_inverses(labels, data):
    ranks = data.draw(st.lists(st.integers(0, len(labels) - 1), min_size=1, max_size=200))
    levels = Levels(labels)
    assert levels.decode(ranks).tolist() == [labels[rank] for rank in ranks]
    assert levels.encode([labels[rank] for rank in ranks]).tolist() == ranks
