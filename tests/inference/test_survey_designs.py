"""Against survey::svyolr, on the sample that tests/reference/designs.R draws up."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import D, expected

import ordinate
from ordinate import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are left out")
R, ROW = expected("designs"), np.arange(len(D))
SAMPLE = D.assign(
    stratum=ROW // 100,
    unit=ROW % 100 // 25,
    half=ROW % 2,
    w=1 + D.k + ROW % 3,
    size=6 + ROW // 100,
    people=150 + 50 * (ROW // 100),
    inside=(D.x > 0) & (25 * (ROW < 100) <= ROW % 100),
    z=D.z.mask(ROW < 25),
)
NESTED = {"cluster": "unit", "strata": "stratum"}


def fit(data=SAMPLE, **options):
    return ordinate.fit("y ~ x + z", data, sampling_weights="w", **options)


def with_replicates(name):
    ratios = np.array(R[name]["ratios"])[pd.factorize(ROW // 25 * 2 + ROW % 2)[0]]
    weights = pd.DataFrame(ratios * SAMPLE[["w"]].to_numpy()).add_prefix("r")
    return SAMPLE.join(weights), list(weights)


def agrees(model, name):
    assert_allclose(
        model.coefficients()[["estimate", "std_error"]].T,
        [R[name]["estimate"], R[name]["std_error"]],
        rtol=2e-4,
    )
    return True


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nested", NESTED),
        ("rows", {"strata": "stratum", "population_size": "people"}),
        ("finite", NESTED | {"population_size": "size"}),
        ("part", NESTED | {"subpopulation": "inside"}),
    ],
)
@pytest.mark.parametrize("errors", [None, "sandwich"])
def test_linearised_errors(name, options, errors):
    assert agrees(fit(errors=errors, **options), name)


@pytest.mark.parametrize("name", ["jackknife", "brr", "fay"])
def test_replicate_weights_show_their_own_scale(name):
    data, columns = with_replicates(name)
    assert agrees(model := fit(data, replicate_weights=columns), name)
    given = (
        fit(data, replicate_weights=columns, replicate_scale=1),
        fit(data, replicate_weights=columns, replicate_scale=4),
    )
    assert_allclose(2 * given[0].coefficients()["std_error"], given[1].coefficients()["std_error"])
    assert model.coefficients()["df"].max() <= (18 if name == "jackknife" else 6)


def test_tests_have_the_designs_degrees_of_freedom_and_survive_a_file(tmp_path):
    data, columns = with_replicates("jackknife")
    for model in (fit(**NESTED), fit(data, replicate_weights=columns)):
        assert 12 < model.coefficients()["df"].min() <= 18
        assert 0 < model.proportional_odds_test().table["p_value"].iloc[0] < 1
        ordinate.save(model, tmp_path / "m.ord")
        assert str(ordinate.load(tmp_path / "m.ord").summary()) == str(model.summary())


def test_one_stratum_is_the_plain_clustered_survey():
    plain, one = (
        fit(SAMPLE.dropna(), cluster="g"),
        fit(SAMPLE.dropna().assign(stratum=1), cluster="g", strata="stratum"),
    )
    assert_allclose(one.coefficients(), plain.coefficients(), rtol=0.02, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "stratum", "strata": "stratum"}, "one sampling unit each"),
        (NESTED | {"population_size": "x"}, "one positive number"),
        ({"strata": "stratum", "population_size": "size"}, "below the number"),
        ({"subpopulation": "k"}, "True or False"),
        ({"replicate_weights": ["half", "inside"]}, "not on the scale"),
        ({"replicate_weights": ["w", "w"], "cluster": "unit"}, "whole design"),
    ],
)
def test_a_design_that_cannot_be_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_effects_stay_in_the_subpopulation(tmp_path):
    ordinate.save(model := fit(subpopulation="inside", **NESTED), tmp_path / "m.ord")
    loaded = ordinate.load(tmp_path / "m.ord").average_predictions(data=SAMPLE.dropna())
    assert_allclose(loaded["estimate"], model.average_predictions()["estimate"])


def test_unequal_sampling_rates_need_weights():
    with pytest.raises(InputError, match="need weights"):
        ordinate.fit("y ~ x", SAMPLE, strata="stratum", population_size="people")
