"""Labels that say only which levels the truth is among."""

import numpy as np
import pytest
import torch
from every_loss import LOSSES, SOFTMAX, K, batch
from scipy.special import expit
from torch.testing import assert_close

from ordinate import InputError, OrdinalRegression, nn, targets

TRUTH = torch.tensor([0.10, 0.60, 0.20, 0.07, 0.03])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in LOSSES),
        ("cumulative", {"class_weight": [1, 0.5, 2, 4, 8]}),
        ("coral", {"class_weight": [1, 0.5, 2, 4, 8]}),
        ("corn", {"threshold_weight": [1, 2, 3, 4]}),
    ],
)
def test_the_truth_is_learned_when_half_of_the_positives_are_one_or_worse(name, options):
    low, high = torch.tensor([0, 1, 2, 3, 4, 1]), torch.tensor([0, 1, 2, 3, 4, 4])
    ranges, shares = (
        targets.from_range(low, high, range(5)),
        torch.cat([TRUTH[:1], TRUTH[1:] / 2, torch.tensor([0.45])]),
    )
    loss_fn = LOSSES[name](**options)
    logits = torch.linspace(2, -2, 5 if LOSSES[name] in SOFTMAX else 4)[None].requires_grad_()
    optimizer = torch.optim.Adam([logits], 0.05)
    for _ in range(250):
        optimizer.zero_grad()
        loss_fn(logits.expand(6, -1), ranges, sample_weight=shares).backward()
        optimizer.step()
    tilted = TRUTH * torch.tensor(options.get("class_weight", 1))
    assert_close(loss_fn.distribution(logits).pmf[0], tilted / tilted.sum(), atol=0.003, rtol=0)


def test_a_range_costs_minus_the_log_of_its_probability():
    ranges = torch.as_tensor(targets.from_range([1, 0, 2, 0], [2, 3, 3, 2], range(4)))
    score, thresholds = torch.tensor([0, 0, -100, 0.5]), torch.tensor([-1.0, 0, 1])
    expected = torch.tensor([-np.log(expit(1) - expit(-1)), 0, 100, -np.log(expit(0.5))]).float()
    loss_fn = nn.OrdinalNLLLoss(reduction="none")
    assert_close(loss_fn(score, ranges, thresholds=thresholds), expected)
    log_pmf = loss_fn.distribution(score, thresholds=thresholds).log_pmf
    assert_close(nn.OrdinalCrossEntropyLoss(reduction="none")(log_pmf, ranges), expected)


@pytest.mark.parametrize("make", LOSSES.values(), ids=LOSSES)
def test_a_range_of_one_level_is_that_rank(make):
    logits, ranks = batch(make, 3, 4, 2)
    loss_fn, mask = make(class_weight=[1, 0, 3, 4]), torch.rand(ranks.shape) < 0.7
    padded = torch.where(mask[:, None], logits, torch.nan)
    actual, expected = (
        loss_fn(padded, y, mask=mask) for y in (targets.from_range(ranks, ranks, range(K)), ranks)
    )
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(loss, logits, retain_graph=True) for loss in (actual, expected)))


def test_the_coral_objective_starts_from_tied_logits():
    logits = torch.zeros(1, 3, requires_grad=True)
    nn.CumulativeLinkLoss()(logits, torch.tensor([[False, True, True, False]])).backward()
    assert_close(logits.grad, torch.tensor([[-0.5, 0, 0.5]]))


def test_ranges_are_never_taken_for_an_even_split():
    ranges = targets.from_range([0, 1], [1, 2], range(3))
    with pytest.raises(InputError, match="boolean"):
        nn.CORNLoss()(torch.zeros(2, 2), torch.tensor(ranges).float())
    with pytest.raises(InputError, match="ranges"):
        OrdinalRegression().fit([[0], [1]], ranges)
    with pytest.raises(InputError, match="cross"):
        nn.OrdinalNLLLoss()(torch.tensor([[-2.0, 2]] * 2), torch.tensor(ranges))
