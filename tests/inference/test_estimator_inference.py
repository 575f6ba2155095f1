"""`OrdinalRegression` and the formula are two spellings of one model, and the formula's results are checked against R."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.pipeline import make_pipeline
from tables import T_SLOPE, T, survey, wine

import ordinate
from ordinate import InputError, OrdinalRegression, OrdinateWarning

NUMBERS, y = survey[["age", "ideology", "tv_news"]], survey["party"]
WEIGHT = survey["income"] % 3
ANALYSES = {
    "term_tests": lambda model: model.term_tests().iloc[:, :3],
    "wald": lambda model: model.wald_test({model.coefficients().index[0]: 1}),
    "brant": lambda model: model.proportional_odds_test().table.iloc[:, :3],
    "freed slopes": lambda model: model.proportional_odds_test("likelihood_ratio").table.iloc[:, :3],
    "profile": lambda model: model.profile_intervals(),
    "residuals": lambda model: model.residuals(),
    "pseudo_r2": lambda model: model.pseudo_r2(),
}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
@pytest.mark.parametrize(
    "X", [NUMBERS, NUMBERS.to_numpy(), sparse.csr_array(NUMBERS), survey[["age", "vote"]]], ids=type
)
def test_analyses_agree_with_the_formula(X, analysis):
    terms = " + ".join(getattr(X, "columns", NUMBERS.columns))
    formula = ordinate.fit(f"party ~ {terms}", survey.assign(w=WEIGHT), frequency_weights="w")
    assert_allclose(analysis(OrdinalRegression().fit(X, y, WEIGHT)), analysis(formula), rtol=1e-5, atol=1e-9)


def test_nested_estimators_are_compared_and_others_refused():
    small, large, other = (
        OrdinalRegression().fit(wine[names], wine.rating)
        for names in (["temp"], ["temp", "contact"], ["bottle"])
    )
    # From R's anova.clm.
    assert ordinate.likelihood_ratio_test(small, large)["statistic"].iloc[1] == pytest.approx(
        11.043, abs=1e-3
    )
    with pytest.raises(InputError, match="not nested"):
        ordinate.likelihood_ratio_test(other, large)


def test_rows_that_changed_or_were_left_behind_are_never_analysed():
    X = NUMBERS.to_numpy(float)
    model = OrdinalRegression().fit(X, y)
    assert len(pickle.dumps(model)) < X.nbytes / 4
    with pytest.raises(InputError, match="training rows"):
        pickle.loads(pickle.dumps(model)).profile_intervals()
    X[0, 1] += 1
    with pytest.raises(InputError, match="has changed"):
        model.profile_intervals()


def test_rows_used_and_the_latent_score():
    data = T.assign(w=1.0).reindex(range(14)).fillna({"y": 0, "w": 0})
    data.loc[12, "x"] = 5
    with pytest.warns(OrdinateWarning, match="left out"):
        formula = ordinate.fit("y ~ x", data, frequency_weights="w")
    for model in (formula, OrdinalRegression().fit(data[["x"]][:13], data.y[:13], data.w[:13])):
        assert model.n_rows_ == 12
        assert_allclose(model.latent_score(T), T.x * T_SLOPE, rtol=1e-5)


@pytest.mark.parametrize("terms", ["temp + offset(bottle / 8)", "temp + (1 | judge)"])
def test_the_latent_score_gives_the_probabilities(terms):
    model = ordinate.fit(f"rating ~ {terms}", wine)
    assert_allclose(
        special.expit(model.thresholds_ - model.latent_score(wine)[:, None]),
        model.predict_distribution(wine).cdf[:, :-1],
    )


def test_an_offset_can_be_routed_through_a_pipeline():
    offset = np.linspace(0, 1, len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        model = OrdinalRegression().set_fit_request(offset=True).set_predict_request(offset=True)
        predicted = make_pipeline(model).fit(NUMBERS, y, offset=offset).predict(NUMBERS, offset=offset)
    assert (predicted == model.predict(NUMBERS, offset=offset)).all()


def test_pseudo_r2_gives_no_credit_or_blame_for_an_offset():
    model, null = (ordinate.fit(f"party ~ {terms} + offset(tv_news / 3)", survey) for terms in ("age", "1"))
    assert model.pseudo_r2()["mcfadden"] == pytest.approx(1 - model.loglik_ / null.loglik_)
