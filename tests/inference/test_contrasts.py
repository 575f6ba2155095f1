import numpy as np
import pytest
from numpy.testing import assert_allclose
from tables import D, wine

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
