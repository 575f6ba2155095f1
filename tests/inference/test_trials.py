import numpy as np
import pytest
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
