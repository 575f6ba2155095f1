import pandas as pd
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from tables import wine

from ordinate import fit, plots


def test_the_shift_figure_has_the_observed_shares():
    ax = plots.shift(fit("rating ~ temp + contact", wine), "temp", ax=Figure().subplots())
    assert_allclose(
        [bar.get_width() for bar in ax.patches],
        pd.crosstab(wine.rating, wine.temp, normalize="columns").to_numpy().ravel(),
    )


def test_each_group_gets_a_panel_of_its_own_rows():
    model = fit("rating ~ temp * contact", wine)
    figure = plots.probabilities(
        model, "temp", by="contact", quantity="expected_rank", ax=Figure().subplots()
    ).figure
    for panel, contact in zip(figure.axes, ["no", "yes"], strict=True):
        assert panel.get_title() == f"contact = {contact}"
        assert_allclose(
            panel.lines[0].get_ydata(),
            model.predict_distribution({"temp": ["cold", "warm"], "contact": contact}).expected_rank(),
        )
