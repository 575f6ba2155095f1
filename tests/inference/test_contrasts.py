import pytest
from numpy.testing import assert_allclose
from tables import wine

from ordinate import InputError, fit


def test_odds_ratios_have_their_own_intervals():
    model = fit("rating ~ temp + contact", wine)
    # exp(confint(clm(...), type = "Wald"))
    assert_allclose(model.odds_ratios().iloc[0, :3], [12.2203, 4.3358, 34.4429], rtol=1e-4)
    assert "12.2203  4.336 to 34.44" in str(model.summary())
    with pytest.raises(InputError, match="logit link"):
        fit("rating ~ temp", wine, link="probit").odds_ratios()
