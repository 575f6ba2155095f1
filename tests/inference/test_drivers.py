"""The ranking, against Shapley values from a least-squares fit of every subset."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import D

from ordinate import InputError, OrdinalRegression, fit
from ordinate.inference import drivers


def by_every_order(data, columns):
    """`columns` gives the columns that a set of variables brings."""
    ranks = data.y.rank().to_numpy()

    def adjusted(names):
        design = np.column_stack(
            [np.ones(len(data)), *(own for needs, own in columns if set(needs) <= set(names))]
        )
        residual = ranks - design @ np.linalg.lstsq(design, ranks, rcond=None)[0]
        return 1 - (residual**2).sum() / (len(data) - design.shape[1]) / ranks.var(ddof=1)

    orders = list(permutations({name for needs, _ in columns for name in needs}))
    gains = [
        {name: adjusted(order[: at + 1]) - adjusted(order[:at]) for at, name in enumerate(order)}
        for order in orders
    ]
    return pd.DataFrame(gains).mean().clip(lower=0)


def test_shares_are_those_of_every_order_of_entry():
    data = D.assign(near=D.x + D.z / 2 + np.sin(np.arange(len(D))))
    dummies = pd.get_dummies(data.b, drop_first=True).to_numpy(float)
    columns = [([name], data[name]) for name in ("x", "z", "near")] + [
        (["b"], dummies),
        (["x", "z"], data.x * data.z),
    ]
    expected, table = by_every_order(data, columns), fit("y ~ x * z + near + b", data).drivers()
    assert_allclose(table["explained"], expected[table.index], atol=1e-8)
    assert table["share"].sum() == pytest.approx(1)
    assert ((table["ci_low"] <= table["share"]) & (table["share"] < table["ci_high"])).all()


def simulated(rows, slopes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, len(slopes))) + 0.7 * rng.normal(size=(rows, 1))
    return X, np.digitize(X @ slopes + rng.logistic(size=rows), [-1.5, -0.5, 0.5, 1.5])


def test_sampled_orders_give_nearly_the_exact_shares(monkeypatch):
    model = OrdinalRegression().fit(*simulated(1000, np.linspace(0, 0.6, 12), 0))
    exact = model.drivers()["share"]
    monkeypatch.setattr(drivers, "MOST_EXACT_PLAYERS", 0)
    assert_allclose(model.drivers()["share"][exact.index], exact, atol=0.004)


def test_intervals_cover_the_populations_shares():
    slopes = [1, 0.5, 0.2, 0, 0]
    truth = OrdinalRegression().fit(*simulated(200_000, slopes, 999)).drivers()["share"]
    tables = [
        OrdinalRegression().fit(*simulated(300, slopes, seed)).drivers().loc[truth.index]
        for seed in range(60)
    ]
    assert 0.92 < np.mean([(each["ci_low"] <= truth) & (truth <= each["ci_high"]) for each in tables]) < 0.995


def test_counts_copies_and_units_change_no_share():
    counted = fit("y ~ x + z + b", D.assign(n=1 + D.k), frequency_weights="n").drivers()
    repeated = D.loc[D.index.repeat(1 + D.k)].assign(x=lambda table: 1e6 + 1e3 * table.x)
    assert_allclose(fit("y ~ b + z + x", repeated).drivers()["share"], counted["share"], atol=1e-6)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        (" + (1 | g)", {}),
        ("", {"cluster": "g"}),
        ("", {"nominal": "~ z"}),
        ("", {"alpha": 0.01}),
        ("", {"family": "sequential"}),
    ],
)
def test_every_kind_of_fit_is_ranked(terms, options):
    plain = fit("y ~ x + z", D).drivers()["share"]
    assert_allclose(fit(f"y ~ x + z{terms}", D, **options).drivers()["share"], plain, atol=0.05)


def test_many_tests_are_allowed_for():
    model = fit("y ~ x + z + k", D)
    assert model.drivers()["p_value"].min() == pytest.approx(3 * model.term_tests("wald")["p_value"].min())
    with pytest.raises(InputError, match="nothing to rank"):
        fit("y ~ 1", D).drivers()
