import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from ordinate import InputError, Levels, OrdinalDistribution, OrdinateWarning, metrics

REFERENCES = {
    metrics.mean_absolute_error: sk.mean_absolute_error,
    metrics.macro_mean_absolute_error: lambda t, p: pd.Series(abs(t - p)).groupby(t).mean().mean(),
    metrics.root_mean_squared_error: sk.root_mean_squared_error,
    metrics.accuracy: sk.accuracy_score,
    metrics.quadratic_kappa: lambda t, p: sk.cohen_kappa_score(t, p, weights="quadratic", labels=range(40)),
    metrics.linear_kappa: lambda t, p: sk.cohen_kappa_score(t, p, weights="linear", labels=range(40)),
    metrics.spearman: lambda t, p: stats.spearmanr(t, p).statistic,
    metrics.kendall_tau: lambda t, p: stats.kendalltau(t, p).statistic,
    metrics.concordance: lambda t, p: np.mean((np.sign(p[:, None] - p)[t[:, None] > t] + 1) / 2),
}


@pytest.mark.parametrize("metric", REFERENCES)
@given(size=st.sampled_from([2, 4, 40]), rows=st.integers(3, 60), seed=st.integers(0, 999))
def test_label_metrics_match_references_and_weights_repeat_rows(metric, size, rows, seed):
    true, predicted, weight = np.random.default_rng(seed).integers(0, [[size], [size], [3]], (3, rows))
    repeated = true.repeat(weight), predicted.repeat(weight)
    assume(all(len(set(side)) > 1 for side in repeated))
    expected = pytest.approx(REFERENCES[metric](*repeated), abs=1e-12)
    assert metric(*repeated) == expected
    assert metric(true - 7, torch.tensor(predicted - 7.0), sample_weight=weight / 3) == expected
    assert metric(true, OrdinalDistribution(np.eye(size)[predicted]), sample_weight=weight) == expected


def test_known_values():
    order = ["low", "mid", "high"]
    true, predicted = ["low", "mid", "high", "low"], ["mid", "high", "high", "low"]
    assert metrics.quadratic_kappa(true, predicted, levels=order) == pytest.approx(0.6923, abs=5e-5)
    assert metrics.quadratic_kappa(pd.Categorical(true, order, True), predicted) == pytest.approx(
        0.6923, abs=5e-5
    )
    for levels in (None, range(5)):
        kappa = metrics.quadratic_kappa([0, 1, 4, 4, 0, 1], [1, 0, 4, 1, 0, 4], levels=levels)
        assert kappa == pytest.approx(0.42308, abs=5e-6)
    assert metrics.macro_mean_absolute_error([0, 0, 2], [0, 1, 1]) == 0.75
    assert metrics.mean_absolute_error([0.5, 2.0], [1.0, 2.0]) == 0.5
    assert metrics.mean_absolute_error([1, 9], [2, 2], levels=[1, 2, 9]) == 1
    assert metrics.mean_absolute_error(np.uint8([0, 200]), np.uint8([200, 0])) == 200
    assert metrics.confusion_matrix(true, predicted, levels=order).tolist() == [
        [1, 1, 0],
        [0, 0, 1],
        [0, 0, 1],
    ]


def test_scores_of_a_distribution():
    rng = np.random.default_rng(0)
    pmf, true, weight = rng.dirichlet(np.ones(4), 60), rng.integers(4, size=60), rng.random(60)
    rps = np.average(((pmf.cumsum(1) - (true[:, None] <= range(4))) ** 2).sum(1) / 3, weights=weight)
    image = OrdinalDistribution(torch.tensor(pmf).view(3, 20, 4).movedim(-1, 1))
    for dist, shape in ((OrdinalDistribution(pmf), 60), (image, (3, 20))):
        y, options = true.reshape(shape), {"sample_weight": weight.reshape(shape)}
        assert metrics.ranked_probability_score(y, dist, **options) == pytest.approx(rps)
        assert metrics.log_loss(y, dist, **options) == pytest.approx(
            sk.log_loss(true, pmf, sample_weight=weight)
        )
    binary = OrdinalDistribution(np.c_[1 - pmf[:, 0], pmf[:, 0]])
    assert metrics.concordance(true % 2, binary) == pytest.approx(sk.roc_auc_score(true % 2, pmf[:, 0]))


def test_log_loss_is_exact_where_probabilities_underflow():
    assert metrics.log_loss([0], OrdinalDistribution.from_logits(torch.tensor([[500.0]]))) == 500


def test_an_inferred_scale_makes_room_for_a_level_that_training_lacked():
    dist = OrdinalDistribution([[0.9, 0.1], [0.2, 0.8]], Levels.of([1, 3]))
    assert metrics.mean_absolute_error([2, 3], dist) == 0.5
    assert metrics.ranked_probability_score([2, 3], dist) == pytest.approx((0.81 + 0.01 + 0.04 + 0.04) / 4)


@pytest.mark.parametrize("metric", [metrics.quadratic_kappa, metrics.linear_kappa, metrics.spearman])
def test_one_level_gives_nan_with_the_reason(metric):
    with pytest.warns(OrdinateWarning, match="one level"):
        assert np.isnan(metric([2, 2], [2, 2]))


@pytest.mark.parametrize(
    ("true", "predicted", "options", "message"),
    [
        ([0, 1], [0.4, 1], {}, "fractional"),
        ([0, 1], [0.5, 1], {"levels": range(2)}, "0.5"),
        ([0.5, 1], [0.7, 1], {}, "fractional"),
        (["a", "b"], ["a", "b"], {}, "no known order"),
        ([0, 1], [0, 1, 1], {}, "shape"),
        ([0, 1], np.eye(2), {}, "OrdinalDistribution"),
        ([0, 1], [0, np.nan], {}, "missing"),
        ([], [], {}, "at least one row"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, "shape"),
        ([1, 2], OrdinalDistribution(np.eye(2)), {}, r"range\(1, 3\)"),
        (["a", "b"], OrdinalDistribution(np.eye(2), ["a", "b"]), {"levels": ["b", "a"]}, "one scale"),
        ([0, 1], OrdinalDistribution([[np.nan, np.nan], [0, 1]]), {}, "no prediction"),
    ],
)
def test_bad_input_is_refused(true, predicted, options, message):
    with pytest.raises(InputError, match=message):
        metrics.mean_absolute_error(true, predicted, **options)


def test_shares_of_votes_as_the_truth():
    levels = ["low", "mid", "high"]
    predicted, shares = (
        OrdinalDistribution([[0.2, 0.5, 0.3], [0.5, 0.5, 0]], levels),
        [[0.5, 0.25, 0.25], [0, 1, 0]],
    )
    for truth in (
        shares,
        OrdinalDistribution(shares, levels),
        pd.DataFrame(shares, columns=levels)[sorted(levels)],
    ):
        score = metrics.ranked_probability_score(truth, predicted, sample_weight=[3, 1])
        assert score == pytest.approx((3 * (0.3**2 + 0.05**2) + 0.5**2) / 8)
        assert metrics.log_loss(truth, predicted) == pytest.approx(
            -(np.log([0.2, 0.5, 0.3]) @ shares[0] + np.log(0.5)) / 2
        )
    ranges = [[False, True, True], [False, False, False]]
    assert metrics.log_loss(ranges, predicted) == pytest.approx(-np.log(0.8))
    for truth, message in [
        (ranges, "range"),
        ([[2, 1, 0]] * 2, "sums to 3"),
        (OrdinalDistribution(shares, levels[::-1]), "scale"),
    ]:
        with pytest.raises(InputError, match=message):
            metrics.ranked_probability_score(truth, predicted)


@pytest.mark.parametrize("levels", [[0, 25, 50, 100], [1, 2, 5, 10, 20, 50], [0.0, 33.0, 67.0, 100.0]])
def test_numbers_with_wide_gaps_need_their_levels(levels):
    true, predicted = np.random.default_rng(0).integers(len(levels), size=(2, 100))
    labels = np.take(levels, true), np.take(levels, predicted)
    with pytest.raises(InputError, match="levels="):
        metrics.mean_absolute_error(*labels)
    assert metrics.mean_absolute_error(*labels, levels=levels) == pytest.approx(abs(true - predicted).mean())
