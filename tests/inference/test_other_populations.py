"""Averages over rows that the user gives."""

import pytest
from tables import D

import ordinate
from ordinate.errors import InputError


def test_the_training_rows_decide_between_a_contrast_and_a_slope(tmp_path):
    data = D.assign(arm=(D.x > 0) * 1)
    ordinate.save(ordinate.fit("y ~ arm + k + z", data), tmp_path / "model.ord")
    model, treated = ordinate.load(tmp_path / "model.ord"), data[(data.arm == 1) & (data.k <= 1)]
    table = model.marginal_effects(["arm", "k"], quantity="expected_rank", data=treated)
    assert table["contrast"].tolist() == ["1 - 0", "slope"]
    ranks = [model.predict_distribution(treated.assign(arm=arm)).expected_rank().mean() for arm in (0, 1)]
    assert table["estimate"].iloc[0] == pytest.approx(ranks[1] - ranks[0])


def test_a_weighted_model_needs_its_weights():
    model = ordinate.fit("y ~ x", D.assign(w=1 + D.k), sampling_weights="w")
    with pytest.raises(InputError, match="weighted by 'w'"):
        model.average_predictions(data=D)
