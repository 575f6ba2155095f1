import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import D, expected, survey, wine

from ordinate import InputError, fit


def test_odds_ratios_have_their_own_intervals():
    model = fit("rating ~ temp + contact", wine)
    # exp(confint(clm(...), type = "Wald"))
    assert_allclose(model.odds_ratios().iloc[0, :3], [12.2203, 4.3358, 34.4429], rtol=1e-4)
    assert "12.2203  4.336 to 34.44" in str(model.summary())
    with pytest.raises(InputError, match="logit link"):
        fit("rating ~ temp", wine, link="probit").odds_ratios()


def test_effects_by_a_variable_are_those_of_its_rows():
    model = fit("y ~ x * b + z", D)
    table = model.marginal_effects("x", "expected_rank", by="b").set_index("b")
    for value, rows in D.groupby("b"):
        ranks = [
            model.predict_distribution(rows.assign(x=rows.x + step)).expected_rank().mean()
            for step in (-1e-4, 1e-4)
        ]
        assert table.loc[value, "estimate"] == pytest.approx(np.diff(ranks).item() / 2e-4, rel=1e-5)
    at = model.average_predictions(quantity="expected_rank", by={"z": [0, 1]})
    assert_allclose(
        at["estimate"], [model.predict_distribution(D.assign(z=z)).expected_rank().mean() for z in (0, 1)]
    )


R = expected("contrasts")
COLUMNS = ["estimate", "std_error", "p_value", "ci_low"]


@pytest.mark.parametrize("adjust", ["tukey", "bonferroni", "holm"])
def test_pairs_within_groups_agree_with_emmeans(adjust):
    table = fit("party ~ education * vote + age", survey).contrasts("education", by="vote", adjust=adjust)
    theirs = pd.DataFrame(R[adjust]).sort_values("estimate")
    assert_allclose(table.sort_values("estimate")[COLUMNS], theirs[COLUMNS], atol=2e-5)


def test_comparisons_with_a_control_agree_with_the_multivariate_normal():
    model = fit("party ~ education + age", survey)
    table = model.contrasts("education", control="high school")
    assert_allclose(table[COLUMNS], pd.DataFrame(R["control"])[COLUMNS], atol=5e-3)
    ratios = model.contrasts("education", control="high school", scale="odds")
    assert_allclose(ratios[["estimate", "ci_high"]], np.exp(table[["estimate", "ci_high"]]))


def test_probabilities_agree_with_emmeans():
    table = fit("rating ~ temp * contact", wine).contrasts("temp", by="contact", scale="probability")
    assert_allclose(table[COLUMNS], pd.DataFrame(R["probability"])[COLUMNS], atol=2e-5)


def test_few_clusters_refer_to_the_studentised_range():
    table = fit("y ~ C(k) + x", D.assign(k=D.k % 4, g=D.g.factorize()[0] % 8), cluster="g").contrasts("k")
    groups = round((1 + 8 * len(table)) ** 0.5 + 1) // 2
    assert_allclose(
        table["p_value"], stats.studentized_range.sf(abs(table["z"]) * 2**0.5, groups, table["df"]), atol=1e-6
    )
    multiple = (table["ci_high"] - table["estimate"]) / table["std_error"]
    assert stats.studentized_range.sf(multiple[0] * 2**0.5, groups, table["df"][0]) == pytest.approx(
        0.05, abs=1e-5
    )


def test_contrasts_follow_transforms_and_slopes_by_cut():
    model = fit("y ~ x + I(x**2)", D)
    assert model.contrasts({"x": [1, 3]})["estimate"].item() == pytest.approx(model.coef_ @ [2, 8])
    partial = fit("y ~ x", D, nominal="~ b")
    table = partial.contrasts("b", control=min(D.b), adjust="none")
    assert_allclose(table[COLUMNS], partial.coefficients().filter(like="@", axis=0)[COLUMNS])
    with pytest.raises(InputError, match="Give the values"):
        model.contrasts("x")


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_separated_arm_is_compared_by_the_likelihood():
    trial = pd.DataFrame({"y": [1, 1, 1, 2, 2, 2, 3, 3, 4, 4] + [4] * 10, "arm": ["a"] * 10 + ["b"] * 10})
    row = (model := fit("y ~ arm", trial)).contrasts("arm").iloc[0]
    assert (row["estimate"], row["p_value"]) == (np.inf, pytest.approx(model.term_tests()["p_value"].item()))
