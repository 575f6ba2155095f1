import numpy as np
import pytest
import skorch
import torch
from torch.nn import functional
from torch.testing import assert_close

from ordinate import InputError, OrdinalDistribution, metrics
from ordinate.nn import OrdinalHead


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("size", [2, 5, 2000])
def test_the_folded_layer_gives_the_same_logits(size, bias, dtype):
    head = OrdinalHead.like(torch.nn.Linear(7, size, bias, dtype=dtype))
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    with torch.autocast("cpu"):
        layer = head.to_linear()
    assert type(layer) is torch.nn.Linear
    assert (layer.bias is not None) == bias
    for rows in [(), (3,), (2, 3, 4)]:
        features = torch.randn(*rows, 7, dtype=dtype)
        assert head(features).shape == (*rows, size)
        assert torch.equal(layer(features), head(features))


def test_it_never_loads_as_a_linear_layer():
    with pytest.raises(RuntimeError, match="size mismatch"):
        torch.nn.Linear(7, 5).load_state_dict(OrdinalHead(7, 5).state_dict(), strict=False)


def test_it_learns_classes_in_any_order():
    head, features, ranks = OrdinalHead(8, 8), torch.eye(8), torch.randperm(8)
    optimizer = torch.optim.Adam(head.parameters(), 0.01)
    for _ in range(300):
        optimizer.zero_grad()
        functional.cross_entropy(head(features), ranks).backward()
        optimizer.step()
    assert (head(features).softmax(1)[range(8), ranks] > 0.9).all()


def noisy_ranks(rows, size=10):
    features = torch.randn(rows, 8)
    latent = (features[:, 0] + features[:, 1] * features[:, 2] + 0.5 * torch.randn(rows)) / 1.5
    return features, (torch.special.ndtr(latent) * size).long().clamp(max=size - 1)


@pytest.mark.parametrize(
    "optimiser",
    [{"optimizer": torch.optim.Adam, "lr": 1e-3}, {"optimizer": torch.optim.SGD, "optimizer__momentum": 0.9}],
    ids=["adam", "sgd"],
)
def test_under_skorch_it_beats_a_linear_layer(optimiser):
    (features, ranks), test, scores = noisy_ranks(2000), noisy_ranks(4000), {}
    for head in (OrdinalHead, torch.nn.Linear):
        network = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU(), head(64, 10))
        classifier = skorch.NeuralNetClassifier(
            network, criterion=torch.nn.CrossEntropyLoss, verbose=0, **optimiser
        )
        pmf = classifier.fit(features.numpy(), ranks.numpy()).predict_proba(test[0].numpy())
        np.testing.assert_array_equal(classifier.predict(test[0].numpy()), pmf.argmax(1))
        scores[head] = metrics.ranked_probability_score(test[1], OrdinalDistribution(pmf))
    assert scores[OrdinalHead] < 0.9 * scores[torch.nn.Linear]


def test_it_compiles_whole():
    head, features = OrdinalHead(7, 5), torch.randn(3, 7)
    assert_close(torch.compile(head, fullgraph=True, backend="aot_eager")(features), head(features))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OrdinalHead(8, 1), "num_classes must be a whole number, at least 2"),
        (lambda: OrdinalHead(8.5, 3), "in_features"),
        (lambda: OrdinalHead.like(torch.nn.Sequential(torch.nn.Linear(2, 3))), "got a Sequential"),
    ],
)
def test_bad_sizes_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_it_starts_at_given_frequencies_and_refuses_a_prior_copied_into_its_bias():
    head, shares = OrdinalHead(768, 4, counts=[50, 20, 20, 10]), torch.tensor([0.5, 0.2, 0.2, 0.1])
    assert_close(head(torch.zeros(768)).softmax(0), shares)
    with pytest.raises(RuntimeError, match="size"):
        head.bias.data.copy_(shares.log())
