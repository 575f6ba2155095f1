"""What the proportional-odds check finds, and what it advises."""

import numpy as np
import pandas as pd
import pytest
from tables import D, wine

from ordinate import fit
from ordinate.errors import InputError


def two_arms(seed, rows, levels, spread):
    rng, arm = np.random.default_rng(seed), np.arange(rows) % 2
    latent = rng.logistic(size=rows) * spread**arm
    return pd.DataFrame({"arm": arm, "y": pd.qcut(latent, levels, labels=False)})


@pytest.mark.parametrize("method", ["brant", "likelihood_ratio"])
@pytest.mark.parametrize(("spread", "low", "high"), [(2.7, 0.8, 1), (1, 0, 0.1)])
def test_it_keeps_its_power_and_size_on_a_long_scale(method, spread, low, high):
    checks = [
        fit("y ~ arm", two_arms(seed, 120, 60, spread)).proportional_odds_test(method) for seed in range(60)
    ]
    assert low <= np.mean([check.table.loc["arm", "p_value"] < 0.05 for check in checks]) <= high
    assert len(checks[0].cuts) == 3


def test_a_continuous_outcome_can_be_checked():
    check = fit("y ~ arm", two_arms(0, 2000, 2000, 2)).proportional_odds_test()
    assert check.table.loc["arm", "pattern"] == "spread"
    assert "scale=" in check.advice
    assert "nominal=" not in check.advice


def test_one_odd_cut_is_not_taken_for_spread():
    rng, arm = np.random.default_rng(0), np.arange(4000) % 2
    y = (rng.logistic(size=(4000, 1)) > np.outer(arm, [0, 0.6, 0]) + np.arange(-1, 2)).sum(1)
    check = fit("y ~ arm", {"y": y, "arm": arm}).proportional_odds_test()
    assert check.table.loc["arm", "pattern"] == "slopes"
    assert "'arm' in nominal=" in check.advice


def test_nominal_is_not_advised_where_it_would_be_refused():
    counts = {0: [40, 40, 40, 40, 40], 1: [40, 90, 0, 30, 40]}
    data = pd.DataFrame(
        [{"arm": arm, "y": y} for arm, each in counts.items() for y in np.arange(5).repeat(each)]
    )
    with pytest.raises(InputError, match="middle level"):
        fit("y ~ 1", data, nominal="~ arm")
    assert "too sparse for 'arm'" in fit("y ~ arm", data).proportional_odds_test().advice


def test_a_term_that_was_not_fully_tested_is_not_cleared():
    advice = fit("rating ~ temp + contact", wine).proportional_odds_test().advice
    assert "no evidence" not in advice
    assert "'temp' could not be tested at every cut" in advice
    merged = fit("rating ~ temp + contact", wine.assign(rating=wine.rating.clip(2, 4)))
    assert "no evidence" in merged.proportional_odds_test().advice


def test_separation_of_the_reference_category_costs_no_other_its_test():
    kind = np.where((D.index % 5 == 0) & (D.y > D.y.min()), "a", np.where(D.index % 2, "b", "c"))
    tables = [
        fit("y ~ kind + x", D.assign(kind=pd.Categorical(kind, list(order)))).proportional_odds_test().table
        for order in ("abc", "cba")
    ]
    assert "separation" in tables[0].loc["kind", "note"]
    pd.testing.assert_frame_equal(tables[0], tables[1], rtol=1e-4)


def test_a_refusal_does_not_send_the_user_to_another():
    with pytest.raises(InputError, match="Run it on that model"):
        fit("y ~ x", D, scale="~ z", cluster="g").proportional_odds_test()


def test_it_has_power_on_a_few_rows_at_each_of_seven_levels():
    arm, rejections = np.arange(50) % 2, 0
    for seed in range(40):
        latent = np.random.default_rng(seed).logistic(size=50) * 4.0**arm
        y = np.searchsorted(np.quantile(latent, np.arange(1, 7) / 7), latent)
        check = fit("y ~ arm", {"y": y, "arm": arm}).proportional_odds_test()
        rejections += check.table["p_value"].iloc[-1] < 0.05
    assert len(check.cuts) == 2
    assert rejections >= 20
