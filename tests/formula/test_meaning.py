"""A formula means one thing, whatever the columns are called and on whichever rows it is evaluated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import D

import ordinate
from ordinate import InputError, fit

ORDER = pd.CategoricalDtype(["none", "lo", "mid", "hi", "top"], ordered=True)
DATA = D.assign(f=D.x > 0, h=D.k > 2, o=D.a.map({"p": "lo", "q": "mid", "r": "top"}).astype(ORDER))


def test_comparisons_add_up_as_numbers():
    assert fit("y ~ I((x > 0) + (k > 2))", D).loglik_ == pytest.approx(-816.10608, abs=1e-5)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(f & h)", DATA.f & DATA.h),
        ("I(~f | (z > 1))", ~DATA.f | (D.z > 1)),
        ("I(f - h)", DATA.f * 1 - DATA.h),
        ("I(-(x > 0) * z)", -1 * DATA.f * D.z),
        ('I(o >= "hi")', D.a == "r"),
        ('I(a == "q")', D.a == "q"),
        ('np.where(x > 0, "up", "down")', np.where(D.x > 0, "up", "down")),
        ("a.str.upper()", D.a),
        ("I(o.cat.codes)", DATA.o.cat.codes),
        ("I(k.isin([3, 4]).astype(int))", D.k.isin([3, 4])),
        ("C(np.digitize(x, np.arange(-1, 2)))", np.digitize(D.x, [-1, 0, 1]).astype(str)),
    ],
)
def test_code_gives_the_fit_of_its_column_on_any_rows(term, column):
    computed, expected = fit(f"y ~ {term} * b", DATA), fit("y ~ c * b", data := DATA.assign(c=column))
    assert_allclose(computed.coefficients(), expected.coefficients(), rtol=1e-6)
    for row in range(4):
        assert_allclose(
            computed.predict_proba(DATA[row : row + 1]), expected.predict_proba(data[row : row + 1])
        )


@pytest.mark.parametrize(
    "term",
    [
        "I(x > x.median())",
        "I(abs(x - x.mean()) > 2 * x.std())",
        "I(x > np.quantile(x, 0.9))",
        "x.rank()",
        "np.cumsum(x)",
        "I(x - x[0])",
        "I(x / len(x))",
        "I(x / x.size)",
        "k.isin(g)",
        "np.maximum.accumulate(x)",
        "bs(x, knots=z)",
        'I(k.astype("category").cat.codes)',
    ],
)
def test_code_that_may_look_at_other_rows_is_refused(term):
    with pytest.raises(InputError, match="other rows"):
        fit(f"y ~ {term}", D.sort_values("x"))


@pytest.mark.parametrize(
    ("term", "spelling"),
    [
        ("factor(k)", r"C\(x\)"),
        ("s(x)", r"bs\(x"),
        ("I(x^2)", r"x\*\*2"),
        ("I(0 < x < 1)", "&"),
        ("I(x > 0 and z > 0)", "&"),
        ("I(x > 0 & z)", "brackets"),
    ],
)
def test_other_languages_spellings_get_ours(term, spelling):
    with pytest.raises(InputError, match=spelling):
        fit(f"y ~ {term}", D)


@pytest.mark.parametrize(
    "names",
    [
        ("discount ($)", "discount (%)"),
        ("center", "C"),
        ("scale", "np"),
        ("class", "area m²"),
        (1, 0),
        ("a.b", "a b"),
        ("µg", "Intercept"),
    ],
)
@pytest.mark.parametrize(
    "terms",
    ["scale({0}) + bs({1}, df=4) + scale({1}):scale({0})", ". - {1} + center({1})", ".", "{0} * {1} + C(b)"],
)
def test_names_change_nothing(names, terms, tmp_path):
    plain = D[["y", "x", "z", "b"]].assign(z=D.z * 50 + 9)
    data, expected = plain.set_axis(["y", *names, "b"], axis=1), fit("y ~ " + terms.format("x", "z"), plain)
    spellings = ["`{}`", 'Q("{}")', *["{}"] * all(str(name).replace("µ", "u").isalpha() for name in names)]
    for spelling in spellings:
        model = fit("y ~ " + terms.format(*map(spelling.format, names)), data)
        assert_allclose(model.coef_, expected.coef_)
    ordinate.save(model, tmp_path / "model.ord")
    assert_allclose(
        ordinate.load(tmp_path / "model.ord").predict_proba(data[:3]), expected.predict_proba(plain[:3])
    )


@pytest.mark.parametrize(
    "term",
    ["k.between(3, 4)", "k.isin([3, 4])", "I(np.greater(k, 2) & np.less(k, 5))", "I((k - 3) // 2 == 0)"],
)
def test_a_step_has_one_effect_however_it_is_written(term):
    expected = fit("y ~ I((k >= 3) & (k <= 4))", D).marginal_effects()
    pd.testing.assert_frame_equal(fit(f"y ~ {term}", D).marginal_effects(), expected)
    assert set(fit("y ~ I(k % 2)", D).marginal_effects()["contrast"]) == {"+1"}


@pytest.mark.parametrize("order", ["pqr", "qrp", "rpq"])
def test_a_nominal_interaction_ignores_the_order_of_categories(order):
    data = D.assign(a=pd.Categorical(D.a, list(order)))
    # From clm, with nominal = ~ a * b.
    assert fit("y ~ a * b", data, nominal="~ a:b").loglik_ == pytest.approx(-818.48259, abs=1e-5)
    table = fit("y ~ a * b", data).proportional_odds_test("likelihood_ratio").table
    assert table.loc["a:b", "p_value"] == pytest.approx(0.234272, abs=1e-6)
    for term in ("x:a", "C(a):x"):
        slopes = fit(f"y ~ {term.replace(':', ' * ')} + b", data, nominal=f"~ {term}")
        assert slopes.loglik_ == pytest.approx(fit("y ~ a + b", D, nominal="~ x:a").loglik_)


@pytest.mark.parametrize("order", ["pqr", "rqp"])
def test_a_cell_with_no_rows_gets_no_prediction(order):
    data, is_empty = D.assign(a=pd.Categorical(D.a, list(order))), (D.a == "r") & (D.b == "v")
    with pytest.warns(ordinate.OrdinateWarning, match="Redundant"):
        model = fit("y ~ a * b + x", data[~is_empty])
    with pytest.warns(ordinate.OrdinateWarning, match="no prediction"):
        pmf = model.predict_proba(data)
    assert (np.isnan(pmf[:, 0]) == is_empty).all()
    cells = fit("y ~ cell + x", data.assign(cell=D.a + D.b)[~is_empty])
    assert_allclose(pmf[~is_empty], cells.predict_proba(D.assign(cell=D.a + D.b)[~is_empty]), atol=1e-9)


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        ("x %in% a", "a:b"),
        ("I(k %% 2)", "remainder"),
        ("I(!f)", "~a"),
        ("as.factor(k)", "C"),
        ("x - offset(z)", "subtract an offset"),
        ("log(k, 2)", "log2"),
        ("poly(x, 2, raw=TRUE)", "True or False"),
        ("I(x > 0 | k > 2)", "in brackets"),
    ],
)
def test_syntax_of_r_is_refused_with_ours(term, advice):
    with pytest.raises(InputError, match=advice):
        fit(f"y ~ {term}", DATA)


def test_a_comparison_means_the_same_in_float32():
    tenths = D.assign(t=D.k / 10)
    wide, narrow = (fit("y ~ I(t > 0.3)", rows) for rows in (tenths, tenths.astype({"t": "float32"})))
    assert narrow.loglik_ == pytest.approx(wide.loglik_)


@pytest.mark.parametrize("term", ["I(k.isin([1, 2]))", "I(x.between(-1, 1))", "C(np.digitize(x, [0, 1]))"])
def test_the_spellings_that_messages_advise_can_be_saved(term, tmp_path):
    ordinate.save(model := fit(f"y ~ {term}", D), tmp_path / "model.ord")
    assert_allclose(ordinate.load(tmp_path / "model.ord").predict_proba(D), model.predict_proba(D))
