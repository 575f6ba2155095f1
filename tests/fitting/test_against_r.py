import numpy as np
import pytest
from numpy.testing import assert_allclose
from tables import TABLES, all_estimates, expected, jobs, survey, wine

import ordinate

R = expected("fits")


@pytest.mark.parametrize("case", [name for name in R if " " in name])
def test_every_family_and_link(case):
    table, family, link = case.split()
    model = ordinate.fit(R[case]["formula"], TABLES[table], link=link, family=family)
    assert model.loglik_ == pytest.approx(R[case]["loglik"], abs=1e-6)
    assert_allclose(all_estimates(model)["estimate"], R[case]["estimates"], rtol=0, atol=1e-6)
    assert_allclose(all_estimates(model)["std_error"], R[case]["errors"], rtol=1e-5)


def test_the_published_wine_fit():
    model = ordinate.fit("rating ~ temp + contact", wine)
    assert (model.loglik_, model.aic_) == pytest.approx((-86.491923, 184.983847))
    assert_allclose(
        model.coefficients()[["estimate", "std_error"]],
        [[2.503102, 0.528680], [1.527798, 0.476623]],
        atol=1e-6,
    )


def test_a_continuous_outcome_matches_orm():
    model = ordinate.fit("compounds ~ log(input_fields) + hour", jobs)
    assert model.loglik_ == pytest.approx(R["continuous"]["loglik"], abs=1e-5)
    assert_allclose(model.coef_, R["continuous"]["slopes"], atol=1e-6)
    assert_allclose(model.coefficients()["std_error"], R["continuous"]["errors"], rtol=1e-5)
    assert_allclose(model.threshold_table()["std_error"] ** 2, np.diag(model.covariance())[:-2])


def test_splines_interactions_offsets_and_weights():
    formula = "party ~ bs(age, df=5) + vote * ideology + education + offset(income / 10)"
    model = ordinate.fit(formula, survey.assign(n=survey.tv_news + 1), frequency_weights="n")
    assert model.loglik_ == pytest.approx(R["rich"]["loglik"], abs=1e-6)
    pmf = model.predict_distribution(survey.head(10)).pmf
    assert_allclose(pmf[range(10), survey.party.cat.codes[:10]], R["rich"]["fitted"], atol=1e-8)
