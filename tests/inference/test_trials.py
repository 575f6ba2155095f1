import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ordinate
from ordinate import InputError

SHARES = np.array([18, 12, 17, 5, 23, 32]) / 107


def test_a_trial_of_the_planned_size_has_the_planned_power():
    # Hmisc::posamsize and popower.
    assert ordinate.sample_size(SHARES, odds_ratio=2, power=0.9) == pytest.approx(275.37, abs=0.005)
    assert ordinate.power(SHARES, 2, 200) == pytest.approx(0.784887, abs=1e-4)
    rng, arm, cuts = np.random.default_rng(0), np.arange(276) % 2, special.logit(SHARES.cumsum()[:-1])
    outcomes = np.digitize(np.log(2) * (arm - 0.5) + rng.logistic(size=(1000, 276)), cuts)
    assert (
        stats.mannwhitneyu(outcomes[:, ::2], outcomes[:, 1::2], axis=1).pvalue < 0.05
    ).mean() == pytest.approx(0.9, abs=0.03)
    with pytest.raises(InputError, match="not 1"):
        ordinate.sample_size([0.3, 0.4], 2)


# The Medical Research Council's streptomycin trial (1948): from death to considerable improvement.
COUNTS = np.array([[14, 6, 12, 3, 13, 4], [4, 6, 5, 2, 10, 28]])
ARM, Y = (each.ravel().repeat(COUNTS.ravel()) for each in np.indices(COUNTS.shape))


def test_the_plain_win_probability_has_brunner_and_munzels_error():
    row = ordinate.fit("y ~ arm", {"y": Y, "arm": ARM}).win_probability("arm").loc["1 vs 0", "plain"]
    assert_allclose(row[["probability", "win_odds"]], [0.748951, 2.983287], atol=1e-6)
    assert (row["probability"] - 0.5) / row["std_error"] == pytest.approx(
        stats.brunnermunzel(Y[ARM == 0], Y[ARM == 1]).statistic
    )
    cells = pd.DataFrame({"y": Y, "arm": ARM}).value_counts().reset_index()
    assert_allclose(
        ordinate.fit("y ~ arm", cells, frequency_weights="count").win_probability("arm").iloc[0], row
    )


def test_copies_in_clusters_are_no_more_evidence():
    data = pd.DataFrame({"y": Y, "arm": ARM, "person": range(107)})
    once, thrice = (
        ordinate.fit("y ~ arm", data),
        ordinate.fit("y ~ arm", pd.concat([data] * 3), cluster="person"),
    )
    assert_allclose(thrice.win_probability("arm").iloc[0], once.win_probability("arm").iloc[0])


def test_the_adjusted_win_probability_is_that_of_the_models_distributions():
    data = pd.DataFrame({"y": Y, "arm": ARM, "x": np.sin(np.arange(107)) + Y / 3})
    model = ordinate.fit("y ~ arm + x", data)
    control, treated = (model.predict_distribution(data.assign(arm=arm)).pmf.mean(0) for arm in (0, 1))
    pairs = np.outer(treated, control)
    row = model.win_probability("arm").iloc[1]
    assert row["probability"] == pytest.approx(np.tril(pairs, -1).sum() + np.trace(pairs) / 2)
    assert row["p_value"] == pytest.approx(model.coefficients().loc["arm", "p_value"], abs=1e-3)
