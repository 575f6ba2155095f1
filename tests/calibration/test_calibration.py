"""Calibration, conformal intervals and cut points."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score
from tables import simulate

from ordinate import (
    Calibrator,
    ConformalIntervals,
    InputError,
    KappaCuts,
    OrdinalDistribution,
    OrdinateWarning,
    metrics,
    nn,
    plots,
)

THRESHOLDS = np.array([-3, -1, 0.5, 3.5])
METHODS = ["temperature", "thresholds", "isotonic"]


def draw(rows, rng, scores=None):
    logits = (2 * rng.normal(size=rows) if scores is None else rng.choice(scores, rows))[:, None] - THRESHOLDS
    return logits, (logits + rng.logistic(size=(rows, 1)) > 0).sum(1)


@pytest.mark.parametrize("sharpness", [1, 4])
@pytest.mark.parametrize("scores", [None, [0.0], [-1.0, 2.0]], ids=["continuous", "one value", "two values"])
def test_ninety_percent_intervals_cover(scores, sharpness):
    rng, hits = np.random.default_rng(0), []
    for _ in range(600):
        logits, y = draw(300, rng, scores)
        dist = OrdinalDistribution.from_logits(logits * sharpness)
        low, high = ConformalIntervals(0.9).fit(dist[:100], y[:100]).predict(dist[100:])
        assert ((low <= dist[100:].median()) & (dist[100:].median() <= high)).all()
        hits.append((low <= y[100:]) & (y[100:] <= high))
    # The guarantee is 91 / 101, and the simulation's own error is 0.0015.
    assert np.mean(hits) >= 0.897
    # Rows with equal probabilities get one interval, which covers more.
    assert scores is not None or np.mean(hits) <= 0.93


def test_an_interval_does_not_depend_on_its_batch():
    logits, y = draw(300, np.random.default_rng(0), [-1.0, 2.0])
    dist = OrdinalDistribution.from_logits(logits)
    conformal = ConformalIntervals(0.9).fit(dist, y)
    alone = np.hstack([conformal.predict(dist[[row]]) for row in range(300)])
    assert (alone == conformal.predict(dist)).all()


def test_coverage_for_each_level():
    logits, y = draw(40_000, np.random.default_rng(0))
    dist = OrdinalDistribution.from_logits(logits)
    low, high = ConformalIntervals(0.9, by_level=True).fit(dist[:20_000], y[:20_000]).predict(dist[20_000:])
    covered = (low <= y[20_000:]) & (y[20_000:] <= high)
    assert (np.bincount(y[20_000:], covered) / np.bincount(y[20_000:]) > 0.885).all()


def test_too_few_rows_give_the_whole_scale():
    dist = OrdinalDistribution([[0.98, 0.01, 0.01]] * 8 + [[np.nan] * 3], ["low", "mid", "high"])
    with pytest.warns(OrdinateWarning, match="at least 9 calibration rows"):
        conformal = ConformalIntervals(0.9).fit(dist[:8], ["low"] * 8)
    assert [side.tolist() for side in conformal.predict(dist[7:])] == [["low", None], ["high", None]]
    with pytest.raises(InputError, match="not those of calibration"):
        conformal.predict(OrdinalDistribution(np.eye(3), ["high", "mid", "low"]))


def test_calibration_recovers_a_known_distortion():
    logits, y = draw(30_000, np.random.default_rng(0))
    sharp = OrdinalDistribution.from_class_logits(3 * OrdinalDistribution.from_logits(logits).log_pmf)
    assert Calibrator("temperature").fit(sharp, y).temperature_ == pytest.approx(3, rel=0.03)
    skewed = OrdinalDistribution.from_logits(2 * logits + np.array([1, 0.5, 0, -1]))
    for method in METHODS[1:]:
        mended = Calibrator(method).fit(skewed, y).transform(skewed)
        assert abs(mended.pmf - OrdinalDistribution.from_logits(logits).pmf).mean() < 0.01


def test_calibration_mends_an_overfitted_network():
    X, y = (torch.tensor(part) for part in simulate(4300, 8))
    X, loss_fn = X.float(), nn.OrdinalCrossEntropyLoss()
    network = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4))
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(200):
        optimizer.zero_grad()
        loss_fn(network(X[:300]), y[:300]).backward()
        optimizer.step()
    held_out, test = loss_fn.distribution(network(X[300:2300])), loss_fn.distribution(network(X[2300:]))
    for method in METHODS:
        mended = Calibrator(method).fit(held_out, y[300:2300]).transform(test)
        for metric, gain in [
            (metrics.calibration_error, 2),
            (metrics.log_loss, 2),
            (metrics.ranked_probability_score, 1.2),
        ]:
            assert metric(y[2300:], mended) < metric(y[2300:], test) / gain


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 999), rows=st.integers(1, 30))
def test_calibrated_rows_are_always_distributions(method, seed, rows):
    rng = np.random.default_rng(seed)
    dist = OrdinalDistribution(rng.multinomial(2, [0.25] * 4, rows) / 2)
    pmf = Calibrator(method).fit(dist, rng.integers(4, size=rows)).transform(dist).pmf
    assert (pmf > 0 if method == "isotonic" else pmf >= 0).all()
    assert_allclose(pmf.sum(1), 1)


@given(seed=st.integers(0, 999))
def test_kappa_cuts_match_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    y, weight = rng.integers(3, size=14), rng.integers(1, 4, size=14)
    scores = np.round(y + rng.normal(size=14))
    assume(len(set(y)) > 1)

    def kappa(predicted):
        return cohen_kappa_score(y, predicted, weights="quadratic", labels=range(3), sample_weight=weight)

    best = max(
        kappa(np.searchsorted(cuts, scores))
        for cuts in combinations_with_replacement([-9, *np.unique(scores)], 2)
    )
    cuts = KappaCuts(range(3)).fit(scores, y, weight)
    assert (cuts.kappa_, kappa(cuts.predict(scores))) == pytest.approx((best, best), abs=1e-12)


def test_plots_of_predictions():
    dist, y = (
        OrdinalDistribution([[0.8, 0.1, 0.1]] * 4, ["low", "mid", "high"]),
        ["low", "low", "mid", "high"],
    )
    assert_allclose(
        [line.get_xydata()[0] for line in plots.reliability(y, dist).lines[1:]], [[0.2, 0.5], [0.1, 0.25]]
    )
    ax = plots.confusion(y, dist)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["low", "mid", "high"]
    assert [text.get_text() for text in ax.texts] == ["2", "1", "1"]


def test_a_lone_row_is_covered_at_least_as_often():
    pmf, rng = [0.152, 0.7, 0.148], np.random.default_rng(0)
    for seed in range(10):
        conformal = ConformalIntervals(0.9, random_state=seed).fit(
            OrdinalDistribution([pmf] * 2000), rng.choice(3, 2000, p=pmf)
        )
        (low,), (high,) = conformal.predict(OrdinalDistribution([pmf]))
        assert sum(pmf[low : high + 1]) >= 0.9


@pytest.mark.parametrize("method", ["thresholds", "temperature", "isotonic"])
def test_padded_pixels_are_calibrated_like_rows_and_stay_tensors(method):
    logits, y = torch.randn(40, 4, 3, 5, requires_grad=True), torch.randint(4, (40, 3, 5))
    y[:, 0] = -100
    pixels, kept = OrdinalDistribution.from_class_logits(logits), (y >= 0).numpy().ravel()
    rows = OrdinalDistribution.from_class_logits(logits.detach().movedim(1, -1).reshape(-1, 4).numpy())
    labelled = rows[kept], y.numpy().ravel()[kept]

    calibrated = Calibrator(method).fit(pixels, y).transform(pixels).pmf
    assert calibrated.dtype == torch.float32
    expected = Calibrator(method).fit(*labelled).transform(rows).pmf
    np.testing.assert_allclose(calibrated.movedim(1, -1), expected.reshape(40, 3, 5, 4), atol=2e-3)
    ends = zip(
        ConformalIntervals(0.6).fit(pixels, y).predict(pixels),
        ConformalIntervals(0.6).fit(*labelled).predict(rows),
        strict=True,
    )
    cuts = KappaCuts().fit(*labelled).predict(rows)
    for actual, flat in [
        *ends,
        *((KappaCuts().fit(x, y).predict(x), cuts) for x in (pixels, pixels.expected_rank())),
    ]:
        assert (actual.shape, actual.dtype) == (y.shape, torch.int64)
        assert (actual.flatten().numpy() == flat).mean() > 0.99


def test_cuts_refuse_scores_in_other_units_than_their_own():
    logits, y = draw(200, np.random.default_rng(0))
    dist = OrdinalDistribution.from_logits(logits, levels=[1, 2, 3, 4, 5])
    for fitted, other in [(dist, dist.expected_value()), (dist.expected_value(), dist)]:
        with pytest.raises(InputError, match="units"):
            KappaCuts().fit(fitted, y + 1).predict(other)
