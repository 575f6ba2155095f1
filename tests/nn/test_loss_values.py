import mpmath as mp
import pytest
import reference_maths as reference
import torch
from torch.nn import functional

from ordinate import nn

THRESHOLDS = [-1.0, 0.0, 1.0]
TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-5, torch.bfloat16: 1e-2, torch.float16: 2e-3}


def loss_and_slope(loss_fn, score, rank, dtype, form):
    score = torch.tensor([score], dtype=dtype, requires_grad=True)
    thresholds = torch.tensor(THRESHOLDS, dtype=dtype)
    target = functional.one_hot(torch.tensor([rank]), 4) if form == "soft" else torch.tensor([rank])
    if form == "score":
        loss = loss_fn(score, target, thresholds=thresholds)
    else:
        loss = loss_fn(score[:, None] - thresholds, target)
    loss.backward()
    return loss.item(), score.grad.item()


@pytest.mark.parametrize("form", ["logits", "score", "soft"])
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("link", "score", "rank", "expected"),
    [
        ("logit", -20, 1, (19.458675, -1)),
        ("logit", 100, 1, (100.45868, 1)),
        ("probit", -6, 3, (27.384307, -7.13755)),
        ("probit", -30, 2, (454.32124, -30.0333)),
        ("cloglog", -3, 3, (54.59815, -54.5982)),
        ("cloglog", 100, 0, (101, 1)),
    ],
)
def test_tails_in_every_precision(link, score, rank, expected, dtype, form):
    actual = loss_and_slope(nn.OrdinalNLLLoss(link=link), score, rank, dtype, form)
    assert actual == pytest.approx(expected, rel=max(TOLERANCES[dtype], 2e-6))


@pytest.mark.parametrize("score", [-1000, -60, -9, -1, 0, 0.25, 3, 25, 1000])
@pytest.mark.parametrize(
    ("family", "link"), [*reference.MODELS, *(("coral", link) for link in reference.LINKS)]
)
def test_values_and_slopes_match_mpmath(family, link, score):
    loss_fn = nn.CumulativeLinkLoss(link) if family == "coral" else nn.OrdinalNLLLoss(family, link)
    for rank in range(4):

        def exact(at, rank=rank):
            logits = [at - threshold for threshold in THRESHOLDS]
            if family == "coral":
                return reference.coral(link, logits, rank)
            return -mp.log(reference.pmf(family, link, logits)[rank])

        expected = reference.value_and_slope(exact, score)
        for dtype in (torch.float64, torch.float32):
            for form in ("logits", "score", "soft"):
                actual = loss_and_slope(loss_fn, score, rank, dtype, form)
                if expected[0] > torch.finfo(dtype).max:
                    assert actual[0] == float("inf")
                else:
                    assert actual == pytest.approx(
                        expected, rel=TOLERANCES[dtype], abs=TOLERANCES[dtype] / 20
                    )


@pytest.mark.parametrize("link", reference.LINKS)
def test_a_narrow_level_keeps_its_digits_in_float32(link):
    thresholds = torch.tensor([0, 1e-6])
    loss = nn.OrdinalNLLLoss(link=link)(torch.tensor([3.0]), torch.tensor([1]), thresholds=thresholds)
    with mp.workdps(50):
        expected = -mp.log(reference.pmf("cumulative", link, [3, 3 - mp.mpf(thresholds[1].item())])[1])
    assert loss.item() == pytest.approx(float(expected), rel=1e-6)


@pytest.mark.parametrize(
    ("loss_fn", "expected"),
    [(nn.CumulativeLinkLoss(), 1.319671), (nn.OrdinalNLLLoss(), 1.465084), (nn.CORNLoss(), 1.006409)],
)
def test_three_objectives_on_the_same_logits(loss_fn, expected):
    assert loss_fn(torch.tensor([[1.0, 0, -1]]), torch.tensor([1])).item() == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("size", [101, 400])
def test_half_precision_sums_do_not_overflow(size):
    ranks = torch.arange(4096) % size
    loss = nn.CORNLoss(reduction="sum")(torch.zeros(4096, size - 1, dtype=torch.float16), ranks)
    assert loss.item() == pytest.approx((ranks + 1).clamp(max=size - 1).sum().item() * float(mp.log(2)))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy_is_torchs(reduction):
    logits, ranks, weight = torch.randn(6, 4, 5), torch.randint(4, (6, 5)), torch.rand(4)
    ranks[0] = -100
    actual = nn.OrdinalCrossEntropyLoss(class_weight=weight, reduction=reduction)(logits, ranks)
    torch.testing.assert_close(actual, functional.cross_entropy(logits, ranks, weight, reduction=reduction))


def test_soft_targets_and_threshold_weights_follow_their_definitions():
    logits, soft, weight = (
        torch.randn(9, 3).sort(descending=True).values,
        torch.randn(9, 4).softmax(1),
        torch.rand(3),
    )
    above = 1 - soft.cumsum(1)[:, :-1]
    coral = functional.binary_cross_entropy_with_logits(logits, above, weight, reduction="sum") / 9
    torch.testing.assert_close(nn.CumulativeLinkLoss(threshold_weight=weight)(logits, soft), coral)
    rps = ((logits.sigmoid() - above) ** 2 * weight).mean()
    torch.testing.assert_close(nn.RankedProbabilityLoss(threshold_weight=weight)(logits, soft), rps)
    for family, link in reference.MODELS:
        log_pmf = [[float(mp.log(p)) for p in reference.pmf(family, link, row)] for row in logits.tolist()]
        expected = -(soft * torch.tensor(log_pmf)).sum() / 9
        torch.testing.assert_close(nn.OrdinalNLLLoss(family, link)(logits, soft), expected)
        errors = torch.tensor(log_pmf).exp().cumsum(1)[:, :-1] - (1 - above)
        torch.testing.assert_close(nn.RankedProbabilityLoss(family, link)(logits, soft), (errors**2).mean())


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
def test_first_and_second_derivatives(family, link):
    loss_fn, ranks = nn.OrdinalNLLLoss(family, link, reduction="none"), torch.arange(8) % 4
    score = torch.randn(8, dtype=torch.float64, requires_grad=True)
    thresholds = torch.tensor([-1, 0.2, 0.21], dtype=torch.float64, requires_grad=True)

    def loss(score, thresholds):
        return loss_fn(score, ranks, thresholds=thresholds)

    assert torch.autograd.gradcheck(loss, (score, thresholds))
    assert torch.autograd.gradgradcheck(loss, (score, thresholds))
    expected = torch.autograd.grad(loss(score, thresholds).sum(), score)[0]
    torch.testing.assert_close(torch.func.grad(lambda s: loss(s, thresholds).sum())(score), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_every_way_to_differentiate_agrees(link):
    inputs = torch.randn(6).double().requires_grad_(), torch.tensor([-1.0, 0, 2]).double().requires_grad_()

    def loss(score, thresholds):
        return nn.OrdinalNLLLoss(link=link, reduction="none")(
            score, torch.arange(6) % 4, thresholds=thresholds
        )

    assert torch.autograd.gradcheck(loss, inputs, check_forward_ad=True, check_batched_grad=True)
    jacobian = torch.autograd.functional.jacobian
    for actual in (
        jacobian(loss, inputs, vectorize=True),
        jacobian(loss, inputs, vectorize=True, strategy="forward-mode"),
        torch.func.jacfwd(loss, (0, 1))(*inputs),
    ):
        torch.testing.assert_close(actual, jacobian(loss, inputs))
    hessians = [
        torch.autograd.functional.hessian(lambda *x: loss(*x).sum(), inputs, vectorize=vectorize)
        for vectorize in (False, True)
    ]
    torch.testing.assert_close(*hessians)


def test_the_ranked_probability_loss_of_class_logits():
    logits = torch.tensor([[0.1, 0.2, 0.3, 0.4]]).log() + 7
    loss = nn.RankedProbabilityLoss("softmax")(logits, torch.tensor([2]))
    assert loss.item() == pytest.approx((0.1**2 + 0.3**2 + 0.4**2) / 3, rel=1e-5)
