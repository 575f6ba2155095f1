import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import D, expected, public

import ordinate
from ordinate import InputError, fit

R = expected("ranks")
AIR = public("datasets", "airquality").dropna(subset="Ozone")
NEW = pd.DataFrame({"Temp": [85, 60, 105], "Wind": [10, 15, 3]})


@pytest.mark.parametrize(("case", "rows"), [("rcs", 116), ("rcs_few_rows", 80)])
def test_rcs_agrees_with_rms(case, rows):
    model = fit("Ozone ~ rcs(Temp, 4) + Wind", AIR[:rows])
    assert_allclose([model.loglik_, *model.coef_], [R[case]["loglik"], *R[case]["slopes"]], atol=1e-5)
    assert_allclose(np.diff(model.latent_score(NEW)), R[case]["scores"], atol=1e-5)


@pytest.mark.parametrize("term", ["ns(Temp, 3)", "ns(Temp, df=3)", "ns(Temp)"])
def test_ns_is_the_model_that_r_fits(term, tmp_path):
    ordinate.save(fit(f"Ozone ~ {term} + Wind", AIR), tmp_path / "model.ord")
    model = ordinate.load(tmp_path / "model.ord")
    assert_allclose(
        [model.loglik_, *np.diff(model.latent_score(NEW))], [R["ns"]["loglik"], *R["ns"]["scores"]], atol=1e-5
    )


@pytest.mark.parametrize("term", ["ns(x, 4)", "rcs(x)", "rcs(x, [-1, 0, 1])", "ns(x, knots=[0, 1])"])
def test_a_spline_is_straight_beyond_its_knots(term):
    model = fit(f"y ~ {term}", D)
    for side in (-1, 1):
        slopes = np.diff(model.latent_score({"x": side * np.array([5, 6, 1e6])})) / [1, 1e6 - 6]
        assert slopes[0] == pytest.approx(slopes[1], rel=1e-9)


def test_a_spline_in_calendar_years_is_that_in_centred_ones():
    first, second = (fit("y ~ rcs(x, 7) * b", D.assign(x=D.x * 5 + start)) for start in (0, 2020))
    assert second.loglik_ == pytest.approx(first.loglik_, abs=1e-6)


@pytest.mark.parametrize(
    ("term", "message"), [("rcs(x, 2)", "from 3"), ("ns(x, 1e9)", "whole"), ("rcs(x > 0)", "distinct")]
)
def test_impossible_knots_are_refused(term, message):
    with pytest.raises(InputError, match=message):
        fit(f"y ~ {term}", D)


def test_the_test_of_non_linearity_agrees_with_rms():
    model, row = fit("Ozone ~ rcs(Temp, 4) + Wind", AIR), "rcs(Temp, 4), non-linear"
    for method, statistic in (("wald", R["rcs"]["wald"]), ("likelihood_ratio", R["rcs"]["ratio"])):
        assert model.term_tests(method).loc[row, ["statistic", "df"]].tolist() == pytest.approx(
            [statistic, 2], abs=1e-4
        )


def test_an_interaction_has_its_own_test_of_non_linearity():
    table = fit("y ~ ns(x, 3) * b", D).term_tests()
    for row, small, large in (
        ("ns(x, 3)", "x + b", "ns(x, 3) + b"),
        ("ns(x, 3):b", "ns(x, 3) + b + x:b", "ns(x, 3) * b"),
    ):
        with warnings.catch_warnings(action="ignore"):
            gain = fit(f"y ~ {large}", D).loglik_ - fit(f"y ~ {small}", D).loglik_
        assert table.loc[f"{row}, non-linear", ["statistic", "df"]].tolist() == pytest.approx([2 * gain, 2])


def test_ties_cost_no_knot():
    homes = public("MASS", "Boston").assign(y=lambda rows: rows.medv.round())
    assert fit("y ~ ns(rad, 4)", homes).loglik_ == pytest.approx(R["tied_ns"], abs=1e-4)
    assert len(fit("y ~ rcs(zn, 4)", homes).coef_) == 3
