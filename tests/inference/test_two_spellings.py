"""Two spellings of one generated model give one likelihood, and the same tests, effects and predictions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tables import D

import ordinate

DATA = D[["y", "x", "z", "a", "b", "k", "g"]].assign(n=1 + D.index % 3)
TERMS = ["{z}", "{a}", "{b}", "{a}*{b}", "{a}*{x}", "{x}*{z}", "I({k} > 2)", "I({k}**2)"]
OPTIONS = [
    {},
    {"link": "probit"},
    {"family": "sequential"},
    {"cluster": "g"},
    {"scale": "~ {b}"},
    {"nominal": "~ {k}"},
]
ODD_NAMES = {"x": "`net income`", "z": "`net.income`", "a": "`class`", "b": "`2nd (b)`", "k": "log"}


def fitted(terms, options, data, names=None, **more):
    names = {name: name for name in ODD_NAMES} | (names or {})
    options = {option: value.format(**names) for option, value in options.items()}
    return ordinate.fit("y ~ " + " + ".join(terms).format(**names), data, **options, **more)


def renamed(terms, options, folder):
    data = DATA.rename(columns={old: new.strip("`") for old, new in ODD_NAMES.items()})
    return fitted(terms, options, data, ODD_NAMES, frequency_weights="n"), data


def terms_reversed(terms, options, folder):
    return fitted(terms[::-1], options, DATA, frequency_weights="n"), DATA


def categories_reversed(terms, options, folder):
    data = DATA.assign(**{name: pd.Categorical(DATA[name], sorted(set(DATA[name]))[::-1]) for name in "ab"})
    return fitted(terms, options, data, frequency_weights="n"), data


def rows_shuffled(terms, options, folder):
    return fitted(terms, options, DATA.sample(frac=1, random_state=0), frequency_weights="n"), DATA


def in_other_units(terms, options, folder):
    data = DATA.assign(z=2000 + 50 * DATA.z)
    return fitted(terms, options, data, frequency_weights="n"), data


def rows_repeated(terms, options, folder):
    return fitted(terms, options, DATA.loc[DATA.index.repeat(DATA.n)]), DATA


def precomputed(terms, options, folder):
    data = DATA.assign(above=(DATA.k > 2) * 1, square=DATA.k**2)
    terms = [{"I({k} > 2)": "above", "I({k}**2)": "square"}.get(term, term) for term in terms]
    return fitted(terms, options, data, frequency_weights="n"), data


def partitioned(terms, options, folder):
    return fitted(
        terms, options, dd.from_pandas(DATA.sort_values("y", ignore_index=True), 2), frequency_weights="n"
    ), DATA


def saved(terms, options, folder):
    ordinate.save(fitted(terms, options, DATA, frequency_weights="n"), folder / "spelling.ord")
    return ordinate.load(folder / "spelling.ord"), DATA


def answers(model, data):
    people = data.loc[data.index.repeat(data.n)].assign(n=1)
    effect = model.marginal_effects(data.columns[1], quantity="expected_rank", data=people)
    tests = model.term_tests("wald").sort_values("statistic")
    return (
        model.loglik_,
        model.predict_proba(data),
        effect[["estimate", "std_error"]],
        tests[["statistic", "df"]],
    )


@pytest.mark.parametrize(
    "respell",
    [
        renamed,
        terms_reversed,
        categories_reversed,
        rows_shuffled,
        in_other_units,
        rows_repeated,
        precomputed,
        partitioned,
        saved,
    ],
)
@pytest.mark.filterwarnings("ignore:The level-specific curves")
@settings(max_examples=8)
@given(
    terms=st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True),
    options=st.sampled_from(OPTIONS),
)
def test_two_spellings_agree(tmp_path_factory, respell, terms, options):
    terms = ["{x}", *terms]
    expected = answers(fitted(terms, options, DATA, frequency_weights="n"), DATA)
    for ours, theirs in zip(
        answers(*respell(terms, options, tmp_path_factory.getbasetemp())), expected, strict=True
    ):
        assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-4, atol=1e-7)
