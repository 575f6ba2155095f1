import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from tables import D, expected, public

import ordinate
from ordinate import InputError, OrdinalRegression, fit, metrics, penalty_path
from ordinate.cli import main
from ordinate.solver import screening


def wide(rows=80, columns=600, levels=4, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))) * (
        rng.random((rows, columns)) < 0.7
    )
    return X, np.digitize(
        X[:, :3] @ [2, -2, 1.5] + rng.logistic(size=rows), np.linspace(-1.5, 1.5, levels - 1)
    )


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_two_levels_agree_with_glmnet(l1_ratio):
    data, r = public("MASS", "Boston"), expected("paths")[str(l1_ratio)]
    path = penalty_path(data.drop(columns="medv"), data.medv > 22, r["alphas"], l1_ratio)
    assert_allclose(np.c_[-path.thresholds, path.coefs], r["coefs"], atol=2e-4, rtol=1e-4)
    assert penalty_path(data.drop(columns="medv"), data.medv > 22, None, l1_ratio).alphas[0] == pytest.approx(
        r["top"]
    )


@pytest.mark.parametrize("most_active", [1200, 20])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
def test_every_point_meets_the_conditions_for_a_minimum(form, l1_ratio, most_active, monkeypatch):
    monkeypatch.setattr(screening, "_MOST_ACTIVE", most_active)
    X, y = wide()
    path = penalty_path(form(X), y, l1_ratio=l1_ratio)
    for alpha, slopes, cuts in zip(path.alphas, path.coefs, path.thresholds, strict=True):
        ends = special.expit(np.r_[-np.inf, cuts, np.inf][[y, y + 1]] - X @ slopes)
        pull = (ends.sum(0) - 1) @ X / len(y) / X.std(0) - alpha * (1 - l1_ratio) * slopes * X.std(0)
        allowed = np.where(
            slopes, np.sign(slopes) * alpha * l1_ratio, pull.clip(-alpha * l1_ratio, alpha * l1_ratio)
        )
        assert_allclose(pull, allowed, atol=3e-5)
    assert not l1_ratio or (not path.coefs[0].any() and path.coefs[1].any())


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
def test_a_point_is_the_estimator_s_fit(family):
    X, options = D[["x", "z", "a"]].assign(z=D.z + 1e6, same=1.0), {"family": family, "l1_ratio": 0.8}
    path = penalty_path(X, D.y, [0.001, 0.02], sample_weight=D.k, **options)
    with pytest.warns(ordinate.OrdinateWarning, match="Redundant"):
        model = OrdinalRegression(alpha=0.02, **options).fit(X, D.y, D.k)
    assert path.names == list(model.coefficients().index)
    assert_allclose([*path.coefs[0], path.logliks[0]], [*model.coef_, model.loglik_], atol=1e-5)
    assert_allclose(path.thresholds[0], model.thresholds_, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_cross_validation_chooses_nearly_the_best_penalty_for_new_rows(l1_ratio, copies):
    X, y = wide(3200, 80)
    rows = np.random.default_rng(0).permutation(np.arange(200).repeat(copies))
    model = OrdinalRegression(alpha="cv", l1_ratio=l1_ratio).fit(X[rows], y[rows])
    losses = [
        metrics.log_loss(
            y[200:],
            clone(model)
            .set_params(alpha=model.alpha_ * factor)
            .fit(X[rows], y[rows])
            .predict_distribution(X[200:]),
        )
        for factor in (1, 0.1, 0.3, 3, 10)
    ]
    assert losses[0] < 1.03 * min(losses)


def test_a_table_of_counts_and_a_continuous_outcome_keep_their_signal():
    counts = public("MASS", "housing")
    model = fit(
        "Sat ~ Infl + Type",
        counts,
        ["Low", "Medium", "High"],
        frequency_weights="Freq",
        alpha="cv",
        l1_ratio=1,
    )
    assert model.coefficients().loc["Infl[T.Low]", "estimate"] == pytest.approx(-1.24, abs=0.15)
    amounts = D.assign(y=D.x + np.random.default_rng(0).logistic(size=600))
    assert fit("y ~ x + z + a", amounts, alpha="cv", cluster="g").coef_[0] == pytest.approx(1, abs=0.15)


def test_the_formula_the_command_and_a_file_have_the_chosen_penalty(tmp_path):
    D[["y", "x", "z"]].to_csv(table := tmp_path / "data.csv", index=False)
    assert not main(
        ["fit", str(table), "--target", "y", "--alpha", "cv", "--save", saved := str(tmp_path / "model.ord")]
    )
    chosen = OrdinalRegression(alpha="cv").fit(D[["x", "z"]], D.y).alpha_
    assert [ordinate.load(saved).alpha_, fit("y ~ x + z", D, alpha="cv").alpha_] == pytest.approx(
        [chosen] * 2
    )


@pytest.mark.parametrize(
    ("X", "alphas", "message"), [(D[["x"]], [0], "above 0"), (D[["x"]] / 0, None, "'x' hold NaN")]
)
def test_bad_input_is_refused(X, alphas, message):
    with pytest.raises(InputError, match=message):
        penalty_path(pd.DataFrame(X), D.y, alphas)


def rare_words():
    """Noise, in which most words belong to one document."""
    rng = np.random.default_rng(0)
    documents = [" ".join(f"w{word}" for word in rng.zipf(1.2, 8)) for _ in range(300)]
    return TfidfVectorizer().fit_transform(documents), rng.integers(2, size=300)


@pytest.mark.filterwarnings("ignore:Redundant")
def test_a_word_that_only_held_out_rows_have_teaches_a_fold_nothing():
    X, y = rare_words()
    chosen = OrdinalRegression(alpha="cv").fit(X, y).alpha_
    loss = -cross_val_score(OrdinalRegression(alpha=chosen), X, y, scoring="neg_log_loss").mean()
    assert loss < np.log(2) + 0.01


def test_validation_under_a_penalty_sees_nothing_of_the_rows_left_out():
    X, y = rare_words()
    table = OrdinalRegression(alpha=0.1).fit(X[:, :450], y).validate(10, random_state=0)
    # A refit can have learned the noise of only the 63% of the rows that it drew.
    assert table.loc["concordance", "test"] < table.loc["concordance", "apparent"] - 0.08
