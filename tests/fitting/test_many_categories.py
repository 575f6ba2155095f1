"""A category with many values, kept as its codes, against the same model with dummies."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import all_estimates

import ordinate
from ordinate import InputError, OrdinalRegression, fit
from ordinate.formula import design


def shops(rows=4000, count=110, seed=0):
    rng = np.random.default_rng(seed)
    shop = rng.integers(count, size=rows)
    data = pd.DataFrame(
        {"x": rng.normal(size=rows), "id": shop, "shop": shop.astype(str), "b": rng.choice(list("uvw"), rows)}
    )
    latent = data.x + 0.7 * rng.normal(size=count)[shop] + rng.logistic(size=rows)
    return data.assign(
        y=np.digitize(latent, [-1, 0, 1.5]),
        n=rng.integers(3, size=rows),
        year=2000 + rng.integers(20, size=rows),
        item=rng.integers(102, size=rows).astype(str),
    )


def both(monkeypatch, make):
    coded = make()
    with monkeypatch.context() as patch:
        patch.setattr(design, "_MANY_VALUES", 10**9)
        return coded, make()


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + shop + b", {}),
        ("C(id) + x * b + year", {"link": "probit", "frequency_weights": "n"}),
        ("shop + offset(x / 2)", {"family": "sequential"}),
        ("b + shop + rcs(x, 3)", {"family": "adjacent"}),
        ("x + shop", {"cluster": "year"}),
        ("item + x + shop + year", {}),
        ("x + shop + b + item", {"cluster": "year"}),
        ("x + shop + b", {"cluster": "year", "frequency_weights": "n"}),
        ("x + shop", {"alpha": "cv", "l1_ratio": 1}),
        ("x + shop", {"nominal": "~ b", "scale": "~ x"}),
        ("x + shop", {"alpha": 0.01}),
    ],
)
def test_every_result_is_that_of_dummies(terms, options, monkeypatch):
    data = shops()

    def results():
        model = fit(f"y ~ {terms}", data, **options)
        name, values = ("id", [3, 0]) if "id" in terms else ("shop", ["3", "0"])
        found = [
            all_estimates(model),
            model.predict_proba(data),
            model.predictions(data[:5], "mean").iloc[:, -4:],
        ]
        found += [
            model.marginal_effects({"x": None, name: values}).iloc[:, 3:],
            model.contrasts({name: values}).iloc[:, -6:],
        ]
        if "item" in terms:
            found.append(model.marginal_effects({"item": ["1", "7"]}).iloc[:, 3:])
        if not options.get("alpha"):
            found += [
                model.covariance(),
                model.term_tests().iloc[:, :3],
                model.term_tests("wald").iloc[:, :3],
            ]
        return found

    for ours, theirs in zip(*both(monkeypatch, results), strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_values_at_one_end_of_the_scale_are_separated(link, monkeypatch):
    data = shops()
    data["y"] = np.select([data.shop == "7", data.shop == "20"], [3, 0], data.y)
    with pytest.warns(ordinate.SeparationWarning, match=r"shop\[T.20\]', 'shop\[T.7\]"):
        ours, theirs = both(monkeypatch, lambda: fit("y ~ shop + x", data, link=link))
    assert_allclose(*(all_estimates(each)[["estimate", "std_error"]] for each in (ours, theirs)), atol=1e-5)
    assert_allclose(ours.predict_proba(data), theirs.predict_proba(data), atol=1e-5)
    assert_allclose(*(each.profile_intervals(["x", "shop[T.7]"]) for each in (ours, theirs)), atol=1e-4)


def test_a_separated_reference_leaves_the_other_slopes():
    data = shops()
    with pytest.warns(ordinate.SeparationWarning):
        model = fit("y ~ shop + x", data.assign(y=data.y.where(data.shop != "0", 0)))
    assert_allclose(
        model.coefficients().loc["x"],
        fit("y ~ shop + x", data[data.shop != "0"]).coefficients().loc["x"],
        atol=1e-5,
    )


def test_a_column_that_the_category_determines_is_redundant():
    data = shops().assign(size=lambda rows: np.sin(rows.id) + 1e4)
    with pytest.warns(ordinate.OrdinateWarning, match="no estimate: 'size'"):
        model = fit("y ~ size + shop + x", data)
    assert_allclose(model.coefficients()[1:], fit("y ~ shop + x", data).coefficients(), atol=1e-6)
    assert np.isnan(model.marginal_effects("size")["estimate"]).all()


def test_an_estimator_and_a_bad_column_know_their_places():
    data = shops()
    model = OrdinalRegression().fit(data[["b", "shop", "x"]], data.y, data.n)
    assert_allclose(model.coefficients(), fit("y ~ b + shop + x", data, frequency_weights="n").coefficients())
    for ask in (lambda rows: fit("y ~ shop + x", rows), model.predict):
        with pytest.raises(InputError, match="'x' hold"):
            ask(data.assign(x=np.inf))


def test_twenty_thousand_values_fit_save_and_predict(tmp_path):
    data = shops(200_000, 20_000)
    with warnings.catch_warnings(action="ignore", category=ordinate.SeparationWarning):
        ordinate.save(fit("y ~ x + shop", data), tmp_path / "model.ord")
    model = ordinate.load(tmp_path / "model.ord")
    # Ten rows for each value bias a slope away from 0, by about a tenth.
    assert model.coef_[0] == pytest.approx(1.12, abs=0.06)
    assert model.predict_proba(data).mean(0) == pytest.approx(np.bincount(data.y) / len(data), abs=0.005)
    assert model.wald_test("x = 1")["std_error"].item() == pytest.approx(
        model.coefficients()["std_error"].iloc[0]
    )
    assert set(model.marginal_effects(data=data[:99])["variable"]) == {"x"}
    assert (model.term_tests()["p_value"]["x"], len(str(model.summary())) < 5000) == (0, True)
    with pytest.raises(InputError, match="limit is 5,000"):
        fit("y ~ x + shop", data, scale="~ x")


def test_many_values_take_clusters_and_a_penalty():
    data = shops(60_000, 6_000)
    with warnings.catch_warnings(action="ignore", category=ordinate.OrdinateWarning):
        plain, clustered = (fit("y ~ x + shop", data, cluster=name) for name in (None, "year"))
    # The years are no true clusters, and 20 of them give an error to about a sixth.
    assert clustered.coefficients()["std_error"]["x"] == pytest.approx(
        plain.coefficients()["std_error"]["x"], rel=0.4
    )
    assert clustered.term_tests()["p_value"].isna().tolist() == [False, True]
    assert (
        fit("y ~ x + shop", data, alpha=0.5).coef_[0]
        < fit("y ~ x + shop", data, alpha=0.01).coef_[0]
        < plain.coef_[0]
    )
    with pytest.raises(InputError, match="at most 4,166 clusters"):
        fit("y ~ x + shop", data, cluster="id")


def test_a_value_that_is_one_cluster_among_many_has_no_test():
    with pytest.warns(ordinate.OrdinateWarning, match="No p-value"):
        table = fit("y ~ x + shop", shops(20_000, 400), cluster="id").coefficients()
    assert table["p_value"].notna().tolist() == [True] + [False] * 399


def test_a_product_of_large_splines_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="10,000 columns"):
        fit("y ~ bs(x, df=100):bs(year, df=100)", shops())


def test_raw_powers_of_a_year_beside_a_category_are_the_centred_ones():
    raw, centred = (
        fit("y ~ shop + year + I(year**2) + I(year**3)", shops().eval(f"year = year - {origin}"))
        for origin in (0, 2010)
    )
    assert (raw.loglik_, raw.coef_[-1]) == pytest.approx((centred.loglik_, centred.coef_[-1]), rel=1e-6)


@pytest.mark.parametrize("count", [30, 110])
def test_separated_values_beside_a_redundant_column_keep_their_predictions(count):
    data = shops(count=count).assign(
        size=lambda rows: np.sin(rows.id), y=lambda rows: rows.y.where(rows.id != 7, 3)
    )
    with warnings.catch_warnings(action="ignore", category=ordinate.OrdinateWarning):
        wider, plain = (fit(f"y ~ x + shop{more}", data) for more in (" + size", ""))
    assert_allclose(wider.predict_proba(data), plain.predict_proba(data), atol=1e-6)
    with pytest.warns(ordinate.OrdinateWarning, match="combine values"):
        assert np.isnan(wider.predict_proba(data[:1].assign(size=5.0))).all()


def test_rare_values_with_extreme_rows_take_few_steps():
    rng = np.random.default_rng(0)
    value = rng.zipf(1.3, 20_000) % 3000
    data = pd.DataFrame({"id": value, "y": np.digitize(rng.logistic(size=len(value)), np.linspace(-5, 2, 9))})
    with pytest.warns(ordinate.SeparationWarning):
        model = fit("y ~ C(id)", data)
    assert model.converged_
    assert model.fit_.steps <= 10


def test_clusters_that_are_the_category_give_the_other_slopes_the_errors_of_dummies(monkeypatch):
    with pytest.warns(ordinate.OrdinateWarning, match="No p-value"):
        ours, theirs = both(
            monkeypatch, lambda: fit("y ~ x + b + shop", shops(), cluster="shop").coefficients()
        )
    assert_allclose(ours[:3], theirs[:3], rtol=1e-5, atol=1e-6)
    assert ours["p_value"][3:].isna().all()


def test_a_large_category_that_a_larger_one_determines_is_redundant():
    data = shops(20_000, 400).assign(chain=lambda rows: rows.id // 3)
    with pytest.warns(ordinate.OrdinateWarning, match="Redundant"):
        model = fit("y ~ C(chain) + x + shop", data)
    assert_allclose(model.coefficients()[133:], fit("y ~ x + shop", data).coefficients(), atol=1e-6)
    with pytest.raises(InputError, match="'x' hold"):
        model.predict(data.assign(x=np.inf))


@pytest.mark.parametrize("options", [{}, {"cluster": "year"}])
def test_what_rests_on_a_separated_value_has_no_error(options):
    data = shops().assign(y=lambda rows: rows.y.where(rows.id != 7, 0))
    with pytest.warns(ordinate.SeparationWarning):
        model = fit("y ~ x + shop", data, **options)
    errors = model.average_predictions({"shop": ["7", "8"]}, quantity="expected_rank")["std_error"]
    assert errors.isna().tolist() == [True, False]
    assert model.contrasts({"shop": ["7", "8"]})["p_value"].isna().all()
    assert model.marginal_effects("x")["std_error"].notna().all()


@pytest.mark.parametrize("count", [20, 110])
def test_a_separated_reference_is_named_as_the_cause(count):
    data = shops(count=count)
    with pytest.warns(ordinate.SeparationWarning, match="Each value of 'shop' is compared with its first"):
        fit("y ~ shop + x", data.assign(y=data.y.where(data.shop != "0", 0)))


@pytest.mark.parametrize("options", [{}, {"alpha": 0.01}, {"sampling_weights": "year"}])
def test_the_summary_shows_a_few_of_many_coefficients(options):
    summary = fit("y ~ shop + x", shops(8000, 210), **options).summary()
    assert len(summary.tables["Coefficients"]) == 6
    assert "5 of a term's 209" in summary.notes[0]


@pytest.mark.parametrize("options", [{}, {"cluster": "year"}, {"alpha": 0.1}])
@pytest.mark.parametrize("quantity", ["probability", "median"])
def test_intervals_for_rows_of_many_values_are_those_of_dummies(options, quantity, monkeypatch):
    data = shops(9000, 230)
    rows = data[:700].assign(x=lambda rows: rows.x.where(rows.index != 3))
    with pytest.warns(ordinate.OrdinateWarning, match="missing"):
        tables = both(
            monkeypatch, lambda: fit("y ~ x + shop + b", data, **options).predictions(rows, quantity)
        )
    assert_allclose(*(table.iloc[:, -4:] for table in tables), rtol=1e-5, atol=1e-6)
