"""Each analysis on a real table, against R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import expected, public

import ordinate
from ordinate import fit

R = expected("public")


def agrees(table, case, rtol):
    assert_allclose(table[list(R[case])].to_numpy().T.squeeze(), list(R[case].values()), rtol=rtol)


def test_contrasts_of_housing():
    model = fit(
        "Sat ~ Infl * Cont + Type",
        public("MASS", "housing"),
        ["Low", "Medium", "High"],
        frequency_weights="Freq",
    )
    theirs = pd.DataFrame(R["housing"]).set_index("contrast")
    assert_allclose(
        model.contrasts("Type").set_index("contrast").loc[theirs.index, theirs.columns], theirs, atol=1e-5
    )


@pytest.mark.parametrize(
    ("case", "design"),
    [
        ("finite", {"population_size": "population"}),
        ("subpopulation", {"cluster": "unit", "subpopulation": "flag"}),
    ],
)
def test_designs_of_an_election_study(case, design):
    data = public("carData", "CES11").assign(
        unit=lambda rows: rows.id % 7, flag=lambda rows: rows.abortion == "Yes"
    )
    levels = ["not", "notvery", "somewhat", "very"]
    model = fit(
        "importance ~ gender + urban", data, levels, sampling_weights="weight", strata="province", **design
    )
    agrees(model.coefficients(), case, 1e-4)


def test_the_win_probability_of_streptomycin():
    table = fit("rad_num ~ arm", public("medicaldata", "strep_tb")).win_probability("arm")
    assert table["probability"].iloc[0] == pytest.approx(R["strep"])


def test_bias_reduction_of_nearly_separated_cars():
    agrees(
        fit("am ~ wt + qsec", public("datasets", "mtcars"), bias_reduction=True).coefficients(), "cars", 1e-5
    )


def test_pooling_of_a_class_survey():
    data = public("MASS", "survey")
    data["Exer"], absent, models = data.Exer.fillna("None"), data.Pulse.isna(), []
    for copy in range(1, 6):
        pulse = data.Pulse.copy()
        pulse[absent] = data.Pulse[~absent].to_numpy()[np.arange(absent.sum()) + 20 * copy]
        models.append(fit("Exer ~ Pulse + Age", data.assign(Pulse=pulse), ["None", "Some", "Freq"]))
    agrees(ordinate.pool(models).coefficients()[:1], "pooled", 1e-4)
