"""Learners on free text and sparse matrices, and on columns that arrive damaged."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from every_learner import BUILT_IN
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tables import simulate

import ordinate
from ordinate import (
    FrankHall,
    InputError,
    OrdinalBoosting,
    OrdinateWarning,
    metrics,
)
from ordinate.data import is_free_text

WORDS = [
    "".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefghiklmnoprstu"), (150, 6))
]


def reviews(rows, seed, effect=1.0):
    """Each of the first 20 words moves the rating. The last value is the true score."""
    rng = np.random.default_rng(seed)
    chosen, price = rng.integers(len(WORDS), size=(rows, 12)), rng.normal(size=rows)
    score = effect * 2 * ((chosen < 10).sum(1) - ((chosen >= 10) & (chosen < 20)).sum(1)) + price
    X = pd.DataFrame({"price": price, "review": [" ".join(np.take(WORDS, row)) for row in chosen]})
    return X, np.digitize(score + rng.logistic(size=rows), [-2, 0, 2]), score


def error(model, X, y):
    return metrics.ranked_probability_score(y, model.predict_distribution(X))


def least_error(score, y):
    truth = ordinate.OrdinalDistribution.from_logits(score[:, None] - [-2, 0, 2])
    return metrics.ranked_probability_score(y, truth)


@pytest.mark.parametrize("make", [*BUILT_IN.values(), partial(FrankHall, LogisticRegression())])
def test_text_is_learned_beside_other_columns(make):
    (X, y, _), (new, truth, score) = reviews(1200, 0), reviews(1000, 1)
    X.loc[::50, "review"] = None
    assert error(make(random_state=0).fit(X, y), new, truth) < 1.25 * least_error(score, truth)


@pytest.mark.parametrize("option", ["none", "time", "validation"])
def test_text_that_says_nothing_is_not_trusted(option):
    (X, y, _), (new, truth, score) = reviews(600, 0, 0), reviews(1000, 1, 0)
    options = {"time": {"time": np.arange(600)}, "validation": {"X_val": new[:200], "y_val": truth[:200]}}
    model = OrdinalBoosting(random_state=0).fit(X, y, **options.get(option, {}))
    assert error(model, new, truth) < 1.05 * least_error(score, truth)


def test_a_text_model_saves_without_its_words(tmp_path):
    X, y, _ = reviews(300, 0)
    ordinate.save(model := OrdinalBoosting(random_state=0).fit(X, y), tmp_path / "model.ord")
    loaded, new = ordinate.load(tmp_path / "model.ord"), X[:3].assign(review=["", None, "never seen"])
    assert_allclose(loaded.predict_proba(pd.concat([X, new])), model.predict_proba(pd.concat([X, new])))
    assert_allclose(loaded.contributions(X).sum(axis=1), model.latent_score(X), atol=1e-5)
    for damaged in ("", None, 1.5):
        with pytest.raises(InputError, match="'review'"):
            loaded.predict(X.assign(review=damaged))
    assert loaded.schema_.inputs == {"price": "number", "review": "text"}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([f"{a} {b}" for a, b in pairwise(WORDS)], True),
        ([f"{a} {b}" for a, b in pairwise(WORDS[:40])] * 50, False),
        ([f"{word} 2021 17" for word in WORDS], False),
        ([chr(0x4E00 + k) * 9 for k in range(50)], True),
    ],
)
def test_phrases_are_text_and_labels_are_not(values, expected):
    assert is_free_text(pd.Series(values)) == expected


def test_a_narrow_sparse_matrix_is_its_dense_one():
    X, y = simulate(200)
    X[X < 0] = 0
    dense, packed = (OrdinalBoosting(random_state=0).fit(each, y) for each in (X, sparse.csc_matrix(X)))
    assert_allclose(packed.predict_proba(sparse.coo_array(X)), dense.predict_proba(X))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_wide_sparse_matrix_is_learned_and_saved(name, tmp_path):
    rng = np.random.default_rng(0)
    columns = np.c_[rng.integers(40, size=(3000, 2)), rng.integers(40, 200_000, size=(3000, 30))]
    X = sparse.csr_array(
        (np.ones(columns.size), (np.arange(3000).repeat(32), columns.ravel())), (3000, 200_000)
    )
    score = 2 * rng.normal(size=40)[columns[:, :2]].sum(1)
    y = np.digitize(score + rng.logistic(size=3000), [-2, 0, 2])
    ordinate.save(BUILT_IN[name](random_state=0).fit(X[:2000], y[:2000]), tmp_path / "model.ord")
    assert ordinate.load(tmp_path / "model.ord").feature_importances_[:40].sum() > 0.8
    assert error(ordinate.load(tmp_path / "model.ord"), X[2000:], y[2000:]) < 1.2 * least_error(
        score[2000:], y[2000:]
    )


def test_a_column_that_has_lost_its_values_is_refused():
    X, y = simulate(200)
    X = pd.DataFrame(
        {"x": X[:, 0], "member": np.where(y > 1, "Yes", "No"), "rare": np.where(y > 0, np.nan, 1)}
    )
    model = OrdinalBoosting(random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(X.assign(member=X.member.str.lower())), model.predict_proba(X))
    for name in ("x", "member"):
        with pytest.raises(InputError, match=f"'{name}' is missing in all 200"):
            model.predict(X.assign(**{name: None}))
    with pytest.raises(InputError, match="'x' is missing"):
        model.predict(X.assign(x=np.inf))
    with pytest.warns(OrdinateWarning, match="holds only"):
        model.predict(X.assign(member=X.member.str[0]))
    assert len(model.predict(X.assign(rare=np.nan))) == 200
    assert len(model.predict(X[:3].assign(x=np.nan))) == 3
