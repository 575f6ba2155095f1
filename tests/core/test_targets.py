import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm

from ordinate import InputError, OrdinalDistribution, imbalance, targets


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
