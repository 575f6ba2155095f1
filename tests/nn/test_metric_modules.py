import numpy as np
import pytest
import torch
from torchmetrics import MetricCollection

from ordinate import InputError, OrdinalDistribution, metrics, targets
from ordinate.nn import metrics as modules

FUNCTIONS = {
    modules.MeanAbsoluteError: metrics.mean_absolute_error,
    modules.MacroMeanAbsoluteError: metrics.macro_mean_absolute_error,
    modules.RootMeanSquaredError: metrics.root_mean_squared_error,
    modules.Accuracy: metrics.accuracy,
    modules.QuadraticKappa: metrics.quadratic_kappa,
    modules.LinearKappa: metrics.linear_kappa,
    modules.Spearman: metrics.spearman,
    modules.KendallTau: metrics.kendall_tau,
    modules.ConfusionMatrix: metrics.confusion_matrix,
    modules.RankedProbabilityScore: metrics.ranked_probability_score,
    modules.LogLoss: metrics.log_loss,
}


@pytest.mark.parametrize("call", ["update", "forward"])
def test_batches_add_up_to_the_whole(call):
    dist = OrdinalDistribution.from_logits(torch.randn(90, 4, requires_grad=True))
    ranks, weight = torch.randint(5, (90,)), torch.rand(90)
    ranks[::9] = -100
    collection = MetricCollection([module(5) for module in FUNCTIONS])
    for rows in torch.arange(90).split(40):
        getattr(collection, call)(dist[rows], ranks[rows], weight[rows])
    kept, results = ranks >= 0, collection.compute()
    for module, function in FUNCTIONS.items():
        expected = function(ranks[kept], dist[kept], sample_weight=weight[kept])
        np.testing.assert_allclose(results[module.__name__], expected, rtol=1e-5)


def test_a_collection_keeps_decoding_rules_apart():
    collection = MetricCollection(
        {rule: modules.MeanAbsoluteError(3, decode=rule) for rule in ("median", "mode")}
    )
    for pmf in ([1, 0, 0], [0.4, 0.3, 0.3]):
        collection.update(OrdinalDistribution(torch.tensor([pmf])), torch.tensor([0]))
    assert collection.compute() == {"median": 0.5, "mode": 0}


@pytest.mark.parametrize(
    ("preds", "message"),
    [
        (torch.tensor([0.5, 1]), "whole"),
        (torch.zeros(2, 2), "distribution"),
        (OrdinalDistribution(torch.eye(2)), "2 levels"),
        (OrdinalDistribution.from_logits(torch.full((2, 2), torch.nan)), "NaN"),
    ],
)
def test_bad_predictions_are_refused(preds, message):
    with pytest.raises(InputError, match=message):
        modules.QuadraticKappa(3).update(preds, torch.tensor([0, 1]))


@pytest.mark.parametrize(
    "cast", [lambda parent: parent.to(torch.bfloat16), lambda parent: parent.half().float()]
)
def test_casting_a_parent_module_changes_nothing(cast):
    dist, ranks = OrdinalDistribution.from_logits(torch.randn(600, 4)), torch.randint(5, (600,))
    for module, function in FUNCTIONS.items():
        metric = module(5)
        for rows in torch.arange(600).split(200):
            metric(dist[rows], ranks[rows])
            cast(torch.nn.Sequential(metric))
        np.testing.assert_allclose(metric.compute(), function(ranks, dist), rtol=1e-5)


@pytest.mark.parametrize("module", [modules.LogLoss, modules.RankedProbabilityScore])
def test_soft_pixels_score_as_in_the_functions(module):
    dist, ranks = OrdinalDistribution.from_logits(torch.randn(6, 4, 3)), torch.randint(5, (6, 3))
    ranks[:, 0] = -100
    shares = targets.smooth(ranks, range(5))
    expected = FUNCTIONS[module](shares[:, :, 1:], OrdinalDistribution(dist.pmf[:, :, 1:]))
    np.testing.assert_allclose(
        [module(5)(dist, shares), FUNCTIONS[module](shares, dist)], expected, rtol=1e-5
    )
