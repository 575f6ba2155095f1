import pytest
import torch
from every_loss import LOSSES, SOFTMAX, K, batch
from torch.nn.functional import one_hot
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

from ordinate import InputError, nn


@pytest.fixture(params=LOSSES)
def make(request):
    return LOSSES[request.param]


def test_every_form_of_a_hard_target_agrees(make):
    logits, ranks = batch(make, 12)
    loss_fn = make(class_weight=[1, 2, 0, 0.5])
    for target in (
        ranks[:, None],
        ranks.float(),
        ranks.to(torch.uint8),
        ranks.int(),
        one_hot(ranks, K).double(),
    ):
        assert_close(loss_fn(logits, target), loss_fn(logits, ranks))


@pytest.mark.parametrize("soft", [False, True])
def test_extra_axes_are_more_rows(make, soft):
    logits, ranks = batch(make, 2, 3, 4)
    loss_fn, flat = make(reduction="none", class_weight=[1, 2, 3, 4]), logits.movedim(1, -1).flatten(0, 2)
    target = one_hot(ranks, K).movedim(-1, 1) if soft else ranks
    assert_close(loss_fn(logits, target), loss_fn(flat, ranks.flatten()).view(2, 3, 4))
    assert_close(loss_fn.distribution(logits).median(), loss_fn.distribution(flat).median().view(2, 3, 4))


def test_weights_repeat_rows(make):
    logits, ranks = batch(make, 12)
    by_row, by_level = torch.arange(12) % 3, torch.tensor([1, 3, 2, 1])
    repeats = by_row * by_level[ranks]
    for reduction in ("mean", "sum"):
        expected = make(reduction=reduction)(
            logits.repeat_interleave(repeats, 0), ranks.repeat_interleave(repeats)
        )
        assert_close(
            make(class_weight=by_level, reduction=reduction)(logits, ranks, sample_weight=by_row), expected
        )


@pytest.mark.parametrize("kept", [0, 5])
@pytest.mark.parametrize("how", ["mask", "ignore", "weight", "soft"])
def test_skipped_rows_may_hold_anything(make, how, kept):
    clean, ranks = batch(make, 8)
    keep = torch.arange(8) < kept
    logits = torch.where(keep[:, None], clean.detach(), torch.nan).requires_grad_()
    target = torch.where(keep, ranks, -100 if how == "ignore" else 77)
    if how == "soft":
        target = torch.where(keep[:, None], one_hot(ranks, K), torch.nan)
    options = {"ignore": {}, "weight": {"sample_weight": keep.float()}}.get(how, {"mask": keep})
    actual, expected = make()(logits, target, **options), make()(clean[:kept], ranks[:kept])
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, logits), torch.autograd.grad(expected, clean))
    assert kept or actual == 0


def test_ignore_index_may_be_a_level(make):
    logits, ranks = batch(make, 20)
    assert_close(make(ignore_index=1)(logits, ranks), make()(logits[ranks != 1], ranks[ranks != 1]))


@pytest.mark.parametrize("name", list(LOSSES)[1:-1])
def test_a_score_with_thresholds_equals_its_logits(name):
    loss_fn, thresholds = LOSSES[name](), torch.tensor([-1, 0.5, 2])
    for rows in [(6,), (2, 3), (40_000,)]:
        score, ranks = torch.randn(rows), torch.randint(K, rows)
        logits = (score[..., None] - thresholds).movedim(-1, 1)
        for given in (score, score[:, None]):
            assert_close(loss_fn(given, ranks, thresholds=thresholds), loss_fn(logits, ranks))
            assert_close(
                loss_fn.distribution(given, thresholds=thresholds).pmf, loss_fn.distribution(logits).pmf
            )


def test_autocast_changes_nothing(make):
    logits, ranks = batch(make, 12)
    with torch.autocast("cpu", torch.bfloat16):
        actual = make()(logits, ranks), make().distribution(logits).pmf
    assert_close(actual, (make()(logits, ranks), make().distribution(logits).pmf))


def test_no_value_is_read_off_the_cpu(make):
    """A meta tensor has no values, so anything that would make a GPU wait raises."""
    logits, ranks = (tensor.detach().to("meta") for tensor in batch(make, 12))
    logits.requires_grad_()
    loss_fn = make(class_weight=[1, 2, 3, 4]).to("meta")
    for target in (ranks, torch.empty(12, K, device="meta"), torch.empty(12, K, device="meta").bool()):
        loss_fn(logits, target, sample_weight=ranks.float(), mask=ranks).backward()
    if make not in SOFTMAX:
        loss_fn(logits[:, 0], ranks, thresholds=logits[0]).backward()
    assert loss_fn.distribution(logits, levels=[1, 2, 3, 5]).median().shape == (12,)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_matches_the_cpu_without_synchronising(make):
    logits, ranks = batch(make, 12)
    loss_fn, on_gpu = make(class_weight=[1, 2, 3, 4]), (logits.cuda(), ranks.cuda())
    expected = loss_fn(logits, ranks)
    loss_fn.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        actual = loss_fn(*on_gpu)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(actual.cpu(), expected)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([0, 4], "got 4"),
        ([1, 4], r"look like 1\.\.4"),
        ([0, -1], "-1"),
        ([0, 2.5], "2.5"),
        ([0, torch.nan], "nan"),
        ([0, 1, 2], "Nothing is broadcast"),
        ([0], "Nothing is broadcast"),
        ([[1.0, 0, 0]] * 2, "probabilities of shape"),
        ([[-0.5, 1.5, 0, 0]] * 2, "-0.5"),
        ([[0.0] * 4] * 2, "sums to 0"),
        ([[0.5] * 4] * 2, "sums to 2"),
    ],
)
def test_bad_targets_are_refused(make, target, message):
    with pytest.raises(InputError, match=message):
        make()(batch(make, 2)[0], torch.tensor(target))


def test_rounded_soft_rows_pass(make):
    logits = batch(make, 1)[0]
    assert_close(
        make()(logits, torch.tensor([[0.33, 0.33, 0.33, 0]])),
        make()(logits, torch.tensor([[1, 1, 1, 0]]) / 3),
    )


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({"num_classes": 3}, {}, "K-1 = 2 logits"),
        ({"class_weight": [1, 1, 1]}, {}, "threshold_weight takes K-1"),
        ({"threshold_weight": [1, 1, 1, 1]}, {}, "class_weight takes K"),
        ({"class_weight": [1, -1, 1, 1]}, {}, "negative"),
        ({"reduction": "average"}, {}, "'mean'"),
        ({}, {"sample_weight": torch.tensor([1, torch.nan])}, "finite"),
        ({}, {"sample_weight": torch.ones(3)}, "each row"),
        ({}, {"mask": torch.tensor([0.5, 1])}, "boolean"),
        ({}, {"thresholds": torch.ones(2, 2)}, r"\(K-1,\)"),
    ],
)
def test_bad_options_are_refused(options, call, message):
    with pytest.raises(InputError, match=message):
        nn.CORNLoss(**options)(torch.zeros(2, 3), torch.tensor([0, 1]), **call)


def test_threshold_weights_need_a_sum_over_cuts():
    with pytest.raises(InputError, match="class_weight"):
        nn.OrdinalNLLLoss(threshold_weight=[1, 1])


@pytest.mark.parametrize("rank", [0, 1, 2])
def test_the_cumulative_likelihood_refuses_crossing(rank):
    with pytest.raises(InputError, match="cross"):
        nn.OrdinalNLLLoss()(torch.tensor([[-2.0, 2]]), torch.tensor([rank]))
    with pytest.raises(InputError, match="cross"):
        nn.OrdinalNLLLoss()(torch.zeros(1), torch.tensor([rank]), thresholds=torch.tensor([2.0, -2]))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_a_tie_matters_only_around_an_observed_level(link):
    loss_fn, score, thresholds = (
        nn.OrdinalNLLLoss(link=link),
        torch.ones(2),
        torch.zeros(2, requires_grad=True),
    )
    ends = torch.tensor([0, 2])
    for target in (ends, one_hot(ends)):
        loss = loss_fn(score, target, thresholds=thresholds) + loss_fn(score[:, None] - thresholds, target)
        assert torch.autograd.grad(loss, thresholds)[0].isfinite().all()
    with pytest.raises(InputError, match="probability 0"):
        loss_fn(score, torch.tensor([0, 1]), thresholds=thresholds)


def test_nan_logits_reach_the_gradient_scaler(make):
    logits, ranks = batch(make, 3)
    assert make()(logits * torch.nan, ranks).isnan()


def test_gradients_for_each_sample(make):
    logits, ranks = batch(make, 5)
    each = torch.func.vmap(torch.func.grad(lambda row, rank: make()(row[None], rank[None])))(logits, ranks)
    assert_close(each, torch.autograd.grad(make(reduction="sum")(logits, ranks), logits)[0])


def test_a_half_precision_module_keeps_its_weights(make):
    logits, ranks = batch(make, 12)
    options = {"class_weight": [1, 1e5, 0.1234, 1]}
    assert_close(make(**options).half()(logits, ranks), make(**options)(logits, ranks))


def test_no_copy_to_a_device_outlives_its_source():
    """On Apple's MPS, a copy that does not block can read a temporary after it is freed."""

    class BlockingCopiesOnly(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            assert not (options or {}).get("non_blocking")
            return function(*arguments, **(options or {}))

    logits, ranks = torch.empty(3, 2, device="meta"), torch.empty(3, device="meta").long()
    loss_fn = nn.OrdinalNLLLoss(link="cauchit", class_weight=[1, 2, 3])
    with BlockingCopiesOnly():
        assert loss_fn(logits, ranks).is_meta
        assert loss_fn.distribution(logits, levels=[1, 2, 5]).median().is_meta
