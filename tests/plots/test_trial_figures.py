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
