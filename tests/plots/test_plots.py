import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from tables import survey, wine

from ordinate import InputError, fit, plots

PRICES = ["$1_", r"$\oops$", "_c", "$4 to $5", "e"]


@pytest.fixture(scope="module")
def model():
    return fit("party ~ age + vote", survey)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()][::-1]


def test_probabilities_draw_the_averages_in_level_order(model):
    ax = plots.probabilities(model, "age")
    assert legend_of(ax) == list(model.levels_)
    age = ax.lines[0].get_xdata()[5]
    assert_allclose(
        [line.get_ydata()[5] for line in ax.lines], model.average_predictions({"age": age})["estimate"]
    )


def test_the_forest_shows_odds_ratios():
    ax = plots.forest(fit("rating ~ temp + contact", wine))
    assert_allclose(ax.lines[1].get_xdata(), [12.2203, 4.6080], rtol=1e-4)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["temp = warm", "contact = yes"]


def test_the_latent_density_is_cut_at_the_thresholds(model):
    assert_allclose([line.get_xdata()[0] for line in plots.latent(model).lines], model.thresholds_)
    with pytest.raises(InputError, match="cumulative"):
        plots.latent(fit("party ~ age", survey, family="adjacent"))


@pytest.mark.parametrize("draw", [plots.forest, plots.latent, plots.slopes_by_cut, plots.probabilities])
def test_labels_stay_text_on_the_axes_given(draw):
    model, ax = (
        fit("rating ~ temp", wine.assign(rating=[PRICES[r - 1] for r in wine.rating]), PRICES),
        Figure().subplots(),
    )
    assert draw(model, *["temp"] * (draw is plots.probabilities), ax=ax) is ax
    ax.figure.draw_without_rendering()


@pytest.mark.filterwarnings("ignore:Separation", "ignore:No p-value")
def test_a_forest_marks_one_sided_and_absent_intervals():
    data = wine.assign(top=((wine.rating == 5) & (wine.judge < 4)) * 1, first=(wine.judge == 1) * 1)
    ax = plots.forest(fit("rating ~ temp + top", data))
    assert ax.get_yticklabels()[1].get_text() == "top (infinite)"
    assert ax.texts[0].xy[0] == ax.get_xlim()[1] > ax.texts[0].xyann[0] > 1
    ax = plots.forest(fit("rating ~ temp + first", data, cluster="judge"))
    assert ax.get_yticklabels()[1].get_text() == "first (no interval)"


def test_slopes_of_a_long_scale_are_drawn_at_four_cuts():
    assert len(plots.slopes_by_cut(fit("age ~ tv_news", survey)).get_legend().get_texts()) == 5
