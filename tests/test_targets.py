import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm

from ordinate import InputError, OrdinalDistribution, imbalance, nn, targets


@pytest.mark.parametrize(
    "votes",
    [
        [[1, 1, 2, 3], [3]],
        np.array([[1, 1, 2, 3], [3, np.nan, np.nan, np.nan]]),
        pd.DataFrame([[1, 1, 2, 3], [None, 3, None, None]], dtype="Int64"),
        torch.tensor([[1, 1, 2, 3], [3, 3, 3, 3]]),
    ],
)
def test_votes_become_shares(votes):
    shares = targets.from_votes(votes, [1, 2, 3])
    assert shares.tolist() == [[0.5, 0.25, 0.25], [0, 0, 1]]
    assert torch.is_tensor(shares) == torch.is_tensor(votes)


def test_smoothing_decays_with_distance_along_axis_one():
    smoothed = targets.smooth(torch.tensor([[0, 1]]), range(3), width=1 / np.log(2))
    np.testing.assert_allclose(smoothed, [[[4 / 7, 1 / 4], [2 / 7, 1 / 2], [1 / 7, 1 / 4]]], rtol=1e-6)


def test_binning():
    values = np.random.default_rng(0).normal(size=400)
    edges = targets.quantile_edges(values, 4)
    assert np.bincount(targets.bin_hard(values, edges)).tolist() == [100] * 4
    expected = np.diff(norm.cdf(np.r_[-np.inf, edges, np.inf], values[:, None], 0.3))
    np.testing.assert_allclose(targets.bin_soft(values, edges, 0.3), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("method", "ratio"), [("inverse", 4), ("sqrt", 2), ("effective", (1 - 0.999**400) / (1 - 0.999**100))]
)
def test_class_weights(method, ratio):
    weights = imbalance.class_weights([100, 0, 400], method)
    assert weights[0] / weights[2] == pytest.approx(ratio)
    assert weights @ [100, 0, 400] == pytest.approx(500)


def test_prior_correction_inverts_the_tilt():
    honest, weights = np.array([[0.1, 0.2, 0.7]]), np.array([5, 2, 0.5])
    tilted = OrdinalDistribution(torch.tensor(honest * weights / (honest @ weights)), list("abc"))
    corrected = imbalance.correct_prior(tilted, weights)
    np.testing.assert_allclose(corrected.pmf, honest)
    assert corrected.median().tolist() == ["c"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: targets.from_votes([[1], [None]], [1, 2]), "Row 1 has no votes"),
        (lambda: targets.from_votes([1, 2], [1, 2]), "raters"),
        (lambda: targets.from_range([2], [1], [1, 2]), "above high"),
        (lambda: targets.from_range([-100], [1], [1, 2]), "one end"),
        (lambda: targets.from_mean([0.5], [1, 2]), "outside"),
        (lambda: targets.from_mean([1.5], ["low", "high"]), "numbers"),
        (lambda: nn.CORNLoss()(torch.zeros(1, 3), torch.tensor([2.33])), "from_mean"),
        (lambda: targets.smooth([1], [1, 2], width=0), "above 0"),
        (lambda: targets.bin_hard([np.nan], [0]), "finite"),
        (lambda: targets.bin_hard([1], [2, 1]), "rising"),
        (lambda: targets.quantile_edges([1, 1, 1, 1, 2], 3), "Ties"),
        (lambda: imbalance.class_weights([1, -1]), "negative"),
        (lambda: imbalance.correct_prior(OrdinalDistribution([[0.5, 0.5]]), [1, 0]), "above 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("levels", [[1, 2, 3, 5], [5, 3, 2, 1]])
def test_a_mean_score_lies_on_two_neighbours_that_keep_it(levels):
    scores = np.array([1, 2.33, 3, 4.5, 5.000001])
    shares = targets.from_mean(scores, levels)
    np.testing.assert_allclose(shares @ levels, scores, rtol=1e-6)
    np.testing.assert_allclose(shares[1, [levels.index(2), levels.index(3)]], [0.67, 0.33])
    np.testing.assert_allclose(shares.sum(1), 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda y: targets.smooth(y, range(4)),
        lambda y: targets.from_mean(y, range(4)),
        lambda y: targets.from_range(y, y, range(4)),
        lambda y: targets.bin_hard(y, [0.5, 1.5, 2.5]),
        lambda y: targets.bin_soft(y, [0.5, 1.5, 2.5], 0.3),
    ],
)
def test_pixels_and_padding_go_from_labels_to_the_loss(make):
    y, logits = torch.randint(4, (2, 3, 5)), torch.randn(2, 3, 3, 5)
    y[:, 1] = -100
    target, kept, loss_fn = make(y), y >= 0, nn.CORNLoss()
    torch.testing.assert_close(loss_fn(logits, target), loss_fn(logits.movedim(1, -1)[kept], make(y[kept])))
    np.testing.assert_allclose(make(y.numpy()), target, atol=1e-7)


def test_minus_100_is_padding_unless_it_could_be_a_value():
    assert targets.bin_hard([-100, -0.5, 3], [0]).tolist() == [-100, 0, 1]
    for values, edges in [([-100, -40, 3], [0]), ([-100], [-500, -50])]:
        with pytest.raises(InputError, match="ignore=None"):
            targets.bin_hard(values, edges)
    assert targets.from_votes([[1, -100]], [0, 1]).tolist() == [[0, 1]]
    assert targets.bin_hard([-100, 3], [0], ignore=None).tolist() == [0, 1]
    assert targets.bin_hard([np.nan, 3], [0], ignore=np.nan).tolist() == [-100, 1]
    assert targets.smooth([-100], [-100, 0]).sum() == pytest.approx(1)
    edges = targets.quantile_edges(torch.tensor([[1.0, 2, -100], [3, 4, -100]]), 2)
    torch.testing.assert_close(edges, torch.tensor([2.0]))
