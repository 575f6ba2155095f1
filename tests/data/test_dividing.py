"""Which rows count as copies or neighbours, and so are held out together."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ordinate import InputError
from ordinate.data import divide, group_codes, originals, row_keys, time_numbers


def survey(rows=600):
    """Few distinct answers, so many rows are alike by chance."""
    rng = np.random.default_rng(0)
    return rng.integers(4, size=(rows, 3)).astype(float), rng.integers(4, size=rows)


def distinct(X, y):
    return len(set(originals(row_keys(X), y)))


def test_rows_alike_by_chance_are_no_copies_unless_the_table_was_repeated():
    X, y = survey()
    assert distinct(X, y) == 600
    order = np.random.default_rng(0).permutation(3000) % 600
    assert distinct(X[order], y[order]) == 600


def test_rows_resampled_unevenly_are_copies():
    rng = np.random.default_rng(0)
    X, y, drawn = rng.normal(size=(300, 3)), rng.integers(4, size=300), rng.integers(300, size=900)
    X[::7, 0] = np.nan
    assert (drawn[originals(row_keys(X[drawn]), y[drawn])] == drawn).all()
    assert distinct(X[drawn], y[drawn]) == len(set(drawn))


def test_keys_tell_apart_all_patterns_of_small_numbers():
    X = np.indices([3] * 9).reshape(9, -1).T - 1.0
    assert len(set(row_keys(X))) == len(X)
    assert (row_keys(sparse.csr_array(X)) == row_keys(X)).all()


def panel(people, visits, noise):
    rng, person = np.random.default_rng(0), np.arange(people).repeat(visits)
    traits = rng.normal(size=(people, 3))[person] + noise * rng.normal(size=(len(person), 3))
    return np.c_[traits, rng.normal(size=(len(person), 3))], rng.integers(4, size=len(person)), person


def share_split(folds, person):
    return np.mean(np.concatenate([np.isin(person[test], person[train]) for train, test in folds.splits]))


@pytest.mark.parametrize(
    ("people", "visits", "noise"), [(400, 3, 0), (60, 7, 0), (200, 10, 0.3), (80, 60, 0.1)]
)
def test_people_stay_together_with_no_column_for_them(people, visits, noise):
    X, y, person = panel(people, visits, noise)
    assert share_split(divide(X, y, 4, 0), person) < 0.06


def test_people_stay_together_in_a_file_of_waves():
    X, y, person = panel(400, 5, 0)
    order = np.argsort(wave := np.arange(2000) % 5, kind="stable")
    assert share_split(divide(np.c_[X, wave][order], y[order], 4, 0), person[order]) == 0


@pytest.mark.parametrize("key", ["target", "number", "code", "none"])
def test_sorting_a_file_does_not_make_runs(key):
    rng = np.random.default_rng(0)
    x, code = rng.normal(size=3000), rng.integers(200, size=3000)
    X, y = np.c_[x, x + rng.normal(size=3000), code], np.digitize(x + rng.normal(size=3000), [-1, 0, 1])
    order = np.argsort({"target": y, "number": x, "code": code, "none": 0 * y}[key], kind="stable")
    assert divide(X[order], y[order], 4, 0).kind == "rows"


@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 9)), min_size=30, max_size=80),
    st.booleans(),
    st.booleans(),
)
def test_no_group_is_on_both_sides_and_no_training_row_is_later(pairs, by_group, by_time):
    groups, time = np.array([*pairs, (20, 0), (21, 10), (22, 10), (23, 0)]).T
    ranks = np.arange(len(time)) % 3
    folds = divide(
        np.zeros((len(time), 1)), ranks, 3, 0, groups if by_group else None, time if by_time else None
    )
    held_out = np.concatenate([test for _, test in folds.splits])
    assert len(set(held_out)) == len(held_out)
    assert by_time or len(held_out) == len(time)
    for train, test in folds.splits:
        assert not set(train) & set(test)
        assert not (by_group and set(groups[train]) & set(groups[test]))
        assert not by_time or time[train].max() < time[test].min()


def test_times_of_any_type_give_one_order():
    days = pd.Series(pd.to_datetime(["2021-03-01", "2020-01-05", "2020-11-30"]))
    for time in (days, days.astype(str), days.dt.date, days.dt.to_period("M"), days.to_numpy(), [9, 1, 5]):
        assert np.argsort(time_numbers(time, 3)).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: time_numbers(["March", "May"], 2), "numbers or dates"),
        (lambda: time_numbers([1, np.nan], 2), "no time"),
        (lambda: group_codes("person", 2), "one value for each"),
        (lambda: divide(np.eye(3), np.arange(3), 2, 0, groups=np.zeros(3, int)), "one group"),
        (lambda: divide(np.eye(3), np.arange(3), 2, 0, time=np.zeros(3)), "one time"),
    ],
)
def test_bad_groups_and_times_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_sorting_by_several_columns_does_not_make_runs():
    rng = np.random.default_rng(0)
    keys = rng.integers([2, 2, 7, 5], size=(3000, 4))
    X = np.c_[keys, keys[:, 3] + rng.normal(size=3000) / 2, rng.normal(size=3000)]
    order = np.lexsort(keys.T[::-1])
    assert divide(X[order], rng.integers(4, size=3000), 4, 0).kind == "rows"


def test_people_stay_together_within_sites():
    X, y, person = panel(300, 6, 0)
    assert share_split(divide(np.c_[X, np.digitize(person, [50, 120, 200])], y, 4, 0), person) < 0.06
