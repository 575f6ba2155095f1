import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import D, expected, wine

from ordinate import InputError, OrdinateWarning, fit, metrics
from ordinate.solver import together

DATA, FORMULA = D[:120], "y ~ x + z + k + a + b"


def test_it_agrees_with_rms():
    model, theirs = fit(FORMULA, DATA), expected("validate")
    table = model.validate(400)[["apparent", "corrected"]]
    assert_allclose(table.loc["concordance"], theirs["concordance"], atol=0.005)
    assert_allclose(table.loc["calibration_slope"], theirs["slope"], atol=0.03)
    assert table.iloc[1, 0] == pytest.approx(
        metrics.ranked_probability_score(DATA.y, model.predict_distribution(DATA))
    )
    assert table.iloc[1, 1] > table.iloc[1, 0]


def test_clusters_are_resampled_whole_and_counts_one_by_one():
    plain = fit(FORMULA, DATA).validate(50)
    copies = pd.concat([DATA.assign(person=range(120))] * 4)
    assert_allclose(fit(FORMULA, copies, cluster="person").validate(50), plain, atol=1e-5)
    counted = fit(FORMULA, DATA.assign(n=4), frequency_weights="n").validate(100)
    assert_allclose(counted["corrected"], fit(FORMULA, copies).validate(100)["corrected"], atol=0.03)


@pytest.mark.parametrize(
    "options", [{"alpha": 0.05}, {"family": "sequential"}, {"scale": "~ z"}, {"bias_reduction": True}]
)
def test_every_fixed_model_has_some_optimism(options):
    table = fit(FORMULA, DATA, **options).validate(30)
    assert 0 < table.loc["concordance", "optimism"] < 0.1
    assert np.isnan(table.loc["calibration_slope", "corrected"]) == ("scale" in options)


def test_a_mixed_model_is_refused():
    with pytest.raises(InputError, match="mixed"):
        fit("y ~ x + (1 | g)", D).validate()


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("bias_reduction", [False, True])
def test_separation_leaves_no_calibration_slope(bias_reduction):
    model = fit("y ~ temp + contact", wine.assign(y=(wine.rating > 4) * 1), bias_reduction=bias_reduction)
    with pytest.warns(OrdinateWarning, match="no corrected value"):
        assert model.validate(30)["corrected"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + z + a + offset(k / 9)", {}),
        ("a + b", {"family": "adjacent", "sampling_weights": "k"}),
        ("x + I(z + 2000)", {"thresholds": "equidistant", "link": "cloglog"}),
        ("x + a", {"nominal": "~ b", "scale": "~ z"}),
    ],
)
def test_refits_side_by_side_are_those_one_by_one(terms, options, monkeypatch):
    model = fit(f"y ~ {terms}", D[:300], **options)
    quick = model.validate(12)
    monkeypatch.setattr(together, "_MOST_CELLS", 0)
    assert_allclose(quick, model.validate(12), atol=1e-4)
    weight = D.k[:300] if "sampling_weights" in options else None
    score = model.predict_distribution(D[:300]).expected_rank()
    higher = np.sign(score[:, None] - score) / 2 + 0.5
    pairs = (D.y[:300].to_numpy()[:, None] > D.y[:300].to_numpy()) * (
        1 if weight is None else np.outer(weight, weight)
    )
    assert quick.iloc[0, 0] == pytest.approx(np.average(higher, weights=pairs))
