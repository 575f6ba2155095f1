import mpmath as mp
import numpy as np
import pytest
import reference_maths as reference
import torch
from hypothesis import given
from hypothesis import strategies as st

from ordinate import InputError, OrdinalDistribution
from ordinate.core.families import get_family

BACKENDS = [np.array, lambda values: torch.tensor(np.array(values))]
pmfs = st.lists(st.integers(0, 20), min_size=2, max_size=7).filter(any).map(lambda n: np.array(n) / sum(n))


@pytest.mark.parametrize("array", BACKENDS)
@pytest.mark.parametrize(("family", "link"), reference.MODELS)
@pytest.mark.parametrize("score", [-200, -35, -6, -0.3, 0, 0.51, 4, 35, 200])
def test_log_probabilities_match_mpmath(array, family, link, score):
    logits = score - np.array([-1, 0, 1e-7, 0.02, 0.5, 3])
    with mp.workdps(80):
        expected = [float(mp.log(p)) for p in reference.pmf(family, link, logits)]
    actual = OrdinalDistribution.from_logits(array([logits]), family, link).log_pmf[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
@given(logits=st.lists(st.floats(-1e4, 1e4, width=32), min_size=1, max_size=6))
def test_any_logits_give_probabilities(family, link, logits):
    pmf = OrdinalDistribution.from_logits(torch.tensor([logits]), family, link).pmf
    assert (pmf >= 0).all()
    assert pmf.sum().item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
def test_null_thresholds_give_the_frequencies(family, link):
    thresholds = get_family(family, link).null_thresholds(np.array([10.0, 30, 55, 5]))
    np.testing.assert_allclose(
        np.array(reference.pmf(family, link, -thresholds), float), [0.1, 0.3, 0.55, 0.05]
    )


def test_crossed_and_distant_logits():
    np.testing.assert_allclose(
        OrdinalDistribution.from_logits([[-2, 2]]).pmf, [[0.119203, 0.761594, 0.119203]], 1e-5
    )
    assert OrdinalDistribution.from_logits(torch.tensor([[21.0, 20.0]])).log_pmf.isfinite().all()


@pytest.mark.parametrize("array", BACKENDS)
def test_decoding_rules_differ(array):
    dist = OrdinalDistribution(array([[0.4, 0.15, 0.05, 0.05, 0.35]]), levels=[1, 2, 3, 5, 9])
    decoded = [dist.mode(), dist.median(), dist.mean(), dist.quantile(0.9), dist.decode(0.62)]
    assert [labels.item() for labels in decoded] == [1, 2, 5, 9, 5]
    assert all(type(labels) is type(dist.pmf) for labels in decoded)


def test_quantiles_at_the_ends_and_on_a_step():
    dist = OrdinalDistribution([0, 0.7, 0.1, 0.1, 0.1, 0])
    assert [dist.quantile(q).item() for q in (0, 0.7, 0.8, 0.9, 1)] == [1, 1, 2, 3, 4]


@pytest.mark.parametrize("array", BACKENDS)
@given(pmf=pmfs)
def test_each_rule_minimises_its_loss(array, pmf):
    dist = OrdinalDistribution(array([pmf]))
    error = np.subtract.outer(np.arange(len(pmf)), np.arange(len(pmf)))
    pinball = np.maximum(0.8 * error, -0.2 * error)
    for rule, cost in [("median", abs(error)), ("mean", error**2), ("mode", error != 0), (0.8, pinball)]:
        for decoded in (dist.decode(rule), dist.least_cost(cost)):
            assert (pmf @ cost)[decoded.item()] == pytest.approx((pmf @ cost).min())


def test_rows_with_no_prediction_decode_to_missing():
    pmf = [[np.nan, np.nan], [0.2, 0.8]]
    assert OrdinalDistribution(pmf, ["no", "yes"]).median().tolist() == [None, "yes"]
    np.testing.assert_array_equal(OrdinalDistribution(pmf).mode(), [np.nan, 1])
    with pytest.raises(InputError, match="NaN"):
        OrdinalDistribution.from_logits(torch.full((1, 2), torch.nan)).median()


def test_rows_can_be_selected():
    dist = OrdinalDistribution(np.eye(3), list("abc"))
    assert [dist[rows].mode().tolist() for rows in (1, slice(1, None), [2, 0])] == [
        ["b"],
        ["b", "c"],
        ["c", "a"],
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OrdinalDistribution([[0.5, 1.5]]), "sum to 1"),
        (lambda: OrdinalDistribution([[-0.5, 1.5]]), "-0.5"),
        (lambda: OrdinalDistribution([[np.nan, 1]]), "nan"),
        (lambda: OrdinalDistribution([[1.0]]), "K >= 2"),
        (lambda: OrdinalDistribution([[0.5, 0.5]], [1, 2, 3]), "3 levels"),
        (lambda: OrdinalDistribution([[0.5, 0.5]]).quantile(90), "between 0 and 1"),
        (lambda: OrdinalDistribution([[0.5, 0.5]]).decode("argmax"), "'mode'"),
        (lambda: OrdinalDistribution([[0.5, 0.5]]).least_cost(np.eye(3)), "2 x 2"),
        (lambda: OrdinalDistribution.from_logits([[0]], "adjacent", "probit"), "must be 'logit'"),
        (lambda: OrdinalDistribution.from_logits([[0]], link="tanh"), "'cauchit'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_modes_that_tie_but_for_rounding_go_down(convert):
    assert OrdinalDistribution(
        convert([[0.3, 0.1 + 0.2, 0.2, 0.2], [0.3, 0.301, 0.2, 0.199]])
    ).mode().tolist() == [0, 1]


def test_the_expected_value_is_in_the_units_of_the_labels():
    pmf = torch.tensor([[[0.5, 0], [0.25, 0], [0.25, 1]]], requires_grad=True)
    mean = OrdinalDistribution(pmf, [1, 2, 10]).expected_value()
    assert mean.tolist() == [[3.5, 10]]
    assert mean.requires_grad
    assert OrdinalDistribution([0.5, 0.25, 0.25]).expected_value() == 0.75
    with pytest.raises(InputError, match="expected_rank"):
        OrdinalDistribution(pmf, list("abc")).expected_value()


@pytest.mark.parametrize("array", BACKENDS)
def test_the_mean_of_uneven_numbers_is_the_level_nearest_their_mean(array):
    pmf = array([[0.6, 0.1, 0.0, 0.3], [0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.4, 0.6]])
    # The means are 31, 5 (a tie) and 72; the first row's mean rank is 1.
    assert OrdinalDistribution(pmf, [0, 10, 30, 100]).mean().tolist() == [30, 0, 100]
    assert OrdinalDistribution(pmf, list("abcd")).mean().tolist() == ["b", "a", "d"]
