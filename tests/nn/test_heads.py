import pytest
import reference_maths as reference
import torch
from torch.testing import assert_close

from ordinate import imbalance, nn


def train(parameters, loss, steps=300, rate=0.1):
    optimizer = torch.optim.Adam(parameters, rate)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("size", [2, 5, 1000])
def test_a_fresh_head_gives_every_level_room(size, dtype):
    head = nn.CORALHead(8, size).to(dtype)
    assert (head.thresholds.diff() > 0).all()
    assert (nn.OrdinalNLLLoss().distribution(head(torch.randn(16, 8).to(dtype))).pmf > 0).all()


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
def test_heads_start_at_the_label_frequencies(family, link):
    counts = torch.tensor([10, 30, 55, 5])
    if family == "cumulative":
        head = nn.CORALHead(3, 4, counts=counts, link=link)
    else:
        head = nn.CORNHead(3, 4, counts=counts, family=family, link=link)
    assert_close(nn.OrdinalNLLLoss(family, link).distribution(head(torch.zeros(1, 3))).pmf[0], counts / 100)


@pytest.mark.parametrize("loss_fn", [nn.CumulativeLinkLoss(), nn.OrdinalNLLLoss()])
@pytest.mark.parametrize("counts", [[7, 43, 50], [30, 0, 70], [0, 30, 70, 0]])
@pytest.mark.parametrize("informed", [False, True])
def test_training_reaches_the_frequencies_in_order(loss_fn, counts, informed):
    ranks = torch.repeat_interleave(torch.tensor(counts))
    head, features = nn.CORALHead(2, len(counts), counts=counts if informed else None), torch.zeros(100, 2)
    train(head.parameters(), lambda: loss_fn(head(features), ranks), rate=0.3)
    assert (head.thresholds.diff() > 0).all()
    assert_close(loss_fn.distribution(head(features)).pmf[0], torch.tensor(counts) / 100, atol=0.01, rtol=0)


@pytest.mark.parametrize("link", reference.LINKS)
def test_free_biases_train_from_zero(link):
    ranks, biases = torch.repeat_interleave(torch.tensor([10, 30, 60])), torch.zeros(2, requires_grad=True)
    loss_fn, score = nn.CumulativeLinkLoss(link), torch.zeros(100, 1)
    train([biases], lambda: loss_fn(score - biases, ranks))
    assert_close(
        loss_fn.distribution(score - biases).pmf[0], torch.tensor([0.1, 0.3, 0.6]), atol=2e-3, rtol=0
    )


def test_prior_correction_undoes_weighted_training():
    counts, layer = [10, 30, 60], nn.OrderedThresholds(3)
    weights, score = imbalance.class_weights(counts, "sqrt"), torch.zeros(100, 1)
    loss_fn = nn.CumulativeLinkLoss(class_weight=weights)
    train(layer.parameters(), lambda: loss_fn(layer(score), torch.repeat_interleave(torch.tensor(counts))))
    corrected = imbalance.correct_prior(loss_fn.distribution(layer(score)), weights)
    assert_close(corrected.pmf[0], torch.tensor([0.1, 0.3, 0.6]), atol=1e-3, rtol=0)


@pytest.mark.parametrize("head", [nn.CORALHead, nn.CORNHead])
@pytest.mark.parametrize("length", [1, 3])
def test_heads_put_levels_on_axis_one(head, length):
    head, tokens = head(6, 4), torch.randn(2, length, 6)
    assert head(tokens).shape == (2, 3, length)
    assert_close(head(tokens)[:, :, 0], head(tokens[:, 0]))
