import numpy as np
import onnxruntime
import pytest
import reference_maths as reference
import torch
from torch.testing import assert_close

from ordinate import imbalance, nn

# torch's compiler and exporter warn about their own internals.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def assert_compiles(function, inputs, backend="aot_eager"):
    expected, actual = function(*inputs), torch.compile(function, fullgraph=True, backend=backend)(*inputs)
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, inputs[:2]), torch.autograd.grad(expected, inputs[:2]))


def inputs():
    score, thresholds = (3 * torch.randn(9)).requires_grad_(), torch.tensor([-1.0, 0, 2], requires_grad=True)
    return score, thresholds, torch.tensor([0, 1, 2, 3, -100, 1, 2, 3, 0])


@pytest.mark.parametrize(
    "loss_fn",
    [
        *(nn.OrdinalNLLLoss(family, link, class_weight=[1, 2, 3, 4]) for family, link in reference.MODELS),
        nn.CumulativeLinkLoss(threshold_weight=[1, 2, 3]),
        nn.RankedProbabilityLoss(),
    ],
    ids=str,
)
def test_losses_compile_whole(loss_fn):
    def every_form(score, thresholds, ranks):
        logits = score[:, None] - thresholds
        dist = loss_fn.distribution(logits, levels=[1, 2, 3, 5])
        return (
            loss_fn(score, ranks, thresholds=thresholds)
            + loss_fn(logits, ranks, sample_weight=ranks.abs(), mask=ranks != 2)
            + loss_fn(logits, dist.pmf.detach().flip(0))
            + loss_fn(logits, dist.pmf.detach().flip(0) > 0.2)
            + (dist.median() + dist.mode() + dist.mean() + dist.expected_value()).sum()
        )

    assert_compiles(every_form, inputs())


def test_the_default_backend_compiles_and_refuses_bad_ranks():
    losses = nn.CumulativeLinkLoss(), nn.OrdinalNLLLoss(link="probit"), nn.CORNLoss()
    baseline = nn.OrdinalCrossEntropyLoss()

    def total(score, thresholds, ranks):
        cross_entropy = baseline(score[:, None] * torch.arange(4), ranks)
        return cross_entropy + sum(loss_fn(score, ranks, thresholds=thresholds) for loss_fn in losses)

    assert_compiles(total, inputs(), "inductor")
    with pytest.raises(RuntimeError, match="ranks must be"):
        torch.compile(total, fullgraph=True)(*inputs()[:2], torch.full((9,), -1))


class Decoded(torch.nn.Module):
    def __init__(self, family, link):
        super().__init__()
        self.head = (nn.CORALHead if family == "cumulative" else nn.CORNHead)(
            3, 6, counts=[9, 8, 0.1, 7, 10, 12]
        )
        self.loss_fn = nn.OrdinalNLLLoss(family, link)

    def forward(self, features):
        dist = self.loss_fn.distribution(self.head(features), levels=[1, 2, 3, 4, 5, 9])
        return dist.pmf, dist.log_pmf, dist.median(), dist.mode(), dist.mean()


@pytest.mark.parametrize(("family", "link"), [*reference.MODELS[:7], ("adjacent", "logit")])
def test_onnx_gives_the_same_numbers(family, link, tmp_path):
    model, path = Decoded(family, link).eval(), tmp_path / "model.onnx"
    torch.onnx.export(model, (torch.randn(4, 3),), path, dynamic_shapes=({0: "rows"},), verbose=False)
    features = torch.randn(300, 3) * torch.linspace(0, 12, 300)[:, None]
    outputs = onnxruntime.InferenceSession(path).run(None, {"features": features.numpy()})
    for actual, expected, absolute in zip(outputs, model(features), [2e-6, 2e-4, 0, 0, 0], strict=True):
        np.testing.assert_allclose(actual, expected.detach(), rtol=1e-4, atol=absolute)


def test_labels_given_in_compiled_code_stay_with_the_distribution():
    def build(logits):
        return nn.OrdinalCrossEntropyLoss().distribution(logits, levels=[10, 20, 30])

    dist = torch.compile(build, backend="eager", fullgraph=True)(torch.tensor([[0.0, 0, 9]]))
    for derived in (dist, dist[0], dist.numpy(), imbalance.correct_prior(dist, [1, 2, 3])):
        assert derived.median().tolist() == [30]
