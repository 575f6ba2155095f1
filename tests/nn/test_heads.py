import pytest
import reference_maths as reference
import torch
from saved_heads import FOLDER, build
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


def blurred_quintiles(rows):
    """Features, and ranks that they nearly decide, so that the thresholds must spread far from their start."""
    features = torch.randn(rows, 8)
    latent = features[:, :4].sum(1) / 2 + 0.15 * torch.randn(rows)
    return features, torch.bucketize(latent, torch.tensor([-0.85, -0.25, 0.25, 0.85]))


def held_out_loss(make_head, loss_fn, make_optimizer, dtype):
    torch.manual_seed(0)
    (features, ranks), test = blurred_quintiles(64 * 400), blurred_quintiles(4000)
    model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU(), make_head(64, 5)).to(dtype)
    optimizer = make_optimizer(model.parameters())
    for batch in zip(features.to(dtype).split(64), ranks.split(64), strict=True):
        optimizer.zero_grad()
        loss_fn(model(batch[0]), batch[1]).backward()
        optimizer.step()
    return loss_fn(model(test[0].to(dtype)), test[1])


@pytest.mark.parametrize(
    ("make_optimizer", "dtype"),
    [
        (lambda parameters: torch.optim.Adam(parameters), torch.float32),
        (lambda parameters: torch.optim.Adam(parameters), torch.bfloat16),
        (lambda parameters: torch.optim.AdamW(parameters, weight_decay=0.1), torch.float32),
        (lambda parameters: torch.optim.SGD(parameters, 0.01, 0.9, weight_decay=5e-4), torch.float32),
    ],
    ids=["adam", "bfloat16", "adamw", "sgd"],
)
def test_one_score_keeps_up_with_cross_entropy_at_everyday_settings(make_optimizer, dtype):
    baseline = held_out_loss(torch.nn.Linear, nn.OrdinalCrossEntropyLoss(), make_optimizer, dtype)
    assert held_out_loss(nn.CORALHead, nn.OrdinalNLLLoss(), make_optimizer, dtype) < baseline


# Adam's last small steps are below bfloat16's resolution.
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 0.01), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize(
    ("head", "loss_fn"), [(nn.CORALHead, nn.OrdinalNLLLoss()), (nn.CORNHead, nn.CORNLoss())]
)
def test_thresholds_alone_reach_skewed_frequencies_under_weight_decay(head, loss_fn, dtype, error):
    counts, head = torch.tensor([7, 43, 10, 40]), head(64, 4, dtype=dtype)
    ranks, features = torch.repeat_interleave(counts), torch.zeros(100, 64, dtype=dtype)
    optimizer = torch.optim.Adam(head.parameters(), weight_decay=1e-2)
    for _ in range(400):
        optimizer.zero_grad()
        loss_fn(head(features), ranks).backward()
        optimizer.step()
    assert_close(loss_fn.distribution(head(features)).pmf[0], counts / 100, atol=error, rtol=0)


@pytest.mark.parametrize("size", [3, 40, 1000])
def test_thresholds_stay_in_order_wherever_training_takes_them(size):
    layer = nn.OrderedThresholds(size)
    for spread in (0.01, 0.1, 0.3):
        torch.nn.init.normal_(layer.moves, std=spread)
        assert (layer.thresholds.diff() > 0).all()


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("path", sorted(FOLDER.glob("heads-*.pt")), ids=lambda path: path.stem)
def test_every_released_state_dict_gives_the_same_logits(path, assign):
    for kind, size, state, features, logits in torch.load(path):
        model = build(kind, size)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter)
        model.to("meta" if assign else "cpu").load_state_dict(state, assign=assign)
        assert_close(model(features), logits)
        again = build(kind, size)
        again.load_state_dict(model.state_dict())
        assert_close(again(features), logits)


KINDS = ["CORALHead", "CORNHead", "OrderedThresholds", "OrdinalHead"]


def fresh(kind, **options):
    return getattr(nn, kind)(*([4] if kind == "OrderedThresholds" else [1, 4]), **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_head_built_on_the_meta_device_starts_like_any_other(kind):
    with torch.device("meta"):
        from_context = fresh(kind, dtype=torch.float64)
    for head in (from_context, fresh(kind, device="meta", dtype=torch.float64)):
        assert all(tensor.is_meta and tensor.dtype == torch.float64 for tensor in head.state_dict().values())
        assert head(torch.empty(2, 1, device="meta", dtype=torch.float64)).shape[0] == 2
        for tensor in head.to_empty(device="cpu").state_dict().values():
            tensor.fill_(torch.nan)
        head.reset_parameters()
        assert_close(head(torch.zeros(2, 1).double()), fresh(kind)(torch.zeros(2, 1)).double())


@pytest.mark.parametrize("kind", KINDS)
def test_a_head_passes_fx_tracing(kind):
    model, features = build(kind, 4), torch.randn(5, 6)
    traced = torch.fx.symbolic_trace(model)
    for tensor in model.state_dict().values():
        tensor += torch.rand_like(tensor)
    for given in (features, features[:, None]) if kind != "OrderedThresholds" else (features,):
        assert_close(traced(given), model(given))
