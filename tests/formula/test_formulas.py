import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from tables import T_SLOPE, T, survey, wine

import ordinate
from ordinate import InputError, OrdinateWarning, metrics


@pytest.mark.parametrize(
    "terms",
    [
        ".",
        "C(tv_news) + `home town`",
        "bs(age, df=4) * vote + log(`home town` + 1)",
        "cr(age, df=3) + poly(income, 2) + scale(ideology)",
        "C(education, contr.treatment('college')) + vote:age - 1",
        "I(age > 50) + sqrt(income) + np.minimum(age, 60)",
    ],
)
def test_a_pickled_model_predicts_any_rows_of_a_raw_frame(terms):
    data = survey.rename(columns={"population": "home town"})
    model = pickle.loads(pickle.dumps(ordinate.fit(f"party ~ {terms}", data)))
    dist = model.predict_distribution(data)
    assert metrics.log_loss(data.party, dist) == pytest.approx(-model.loglik_ / len(data))
    row = data.iloc[[3], ::-1].drop(columns="party").astype({"education": str})
    for new in (row, pl.DataFrame(row.to_dict("list")), row.iloc[0].to_dict()):
        assert_allclose(model.predict_distribution(new).pmf, dist.pmf[[3]])
    assert np.isfinite(model.predict_distribution(row.assign(age=105)).pmf).all()


@pytest.mark.parametrize("term", ["temp", "C(temp)", "temp * contact"])
def test_categories_keep_their_order_and_refuse_strangers(term):
    data = pl.DataFrame(wine.to_dict("list")).cast({"temp": pl.Enum(["warm", "unused", "cold"])})
    model = ordinate.fit(f"rating ~ {term} + C(judge)", data)
    assert model.coefficients().index[0].endswith("[T.cold]")
    for column, value in [("temp", "unused"), ("judge", 10)]:
        with pytest.raises(InputError, match=f"'{column}' holds '?{value}"):
            model.predict(wine.assign(**{column: value}))


def test_missing_values_are_counted_and_predictions_stay_aligned():
    data = pd.concat([pd.DataFrame({"x": [np.nan, 3], "y": [1, None]}), T]).assign(unused=np.nan)
    with pytest.warns(OrdinateWarning, match="2 of 14 rows"):
        model = ordinate.fit("y ~ x", data)
    assert model.coef_ == pytest.approx([T_SLOPE], abs=1e-6)
    assert "12 used, 2 left out (missing values)" in str(model.summary())
    with pytest.warns(OrdinateWarning, match="1 of 14 rows"):
        predicted = model.predict(data)
    assert_allclose(predicted, [np.nan, 0, *model.predict(T)])


def test_dates_are_days():
    data = T.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(T.x, "D"))
    assert ordinate.fit("y ~ x", data).coef_ == pytest.approx([T_SLOPE], abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("party ~ agee", "Did you mean 'age'"),
        ("party ~ log(agee)", "agee"),
        ("party ~ age +", "Cannot read"),
        ("party ~ mystery(age)", "mystery"),
        ("age + vote", "outcome"),
        ("log(age) ~ vote", "left side"),
        ("party ~ party", "own predictors"),
        ("party ~ log(tv_news)", r"log\(tv_news\)"),
        ("party ~ I(age - age.mean())", "other rows"),
        ("party ~ name", "identifier"),
    ],
)
def test_bad_formulas_are_explained(formula, message):
    with pytest.raises(InputError, match=message):
        ordinate.fit(formula, survey.assign(name=[f"voter {i}" for i in range(len(survey))]))
