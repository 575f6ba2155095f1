import numpy as np
import pytest
import reference_maths as reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from tables import all_estimates, simulate

from ordinate import InputError, OrdinalRegression, nn
from ordinate.core.families import get_family
from ordinate.core.links import LINKS
from ordinate.solver import solving as solver
from ordinate.solver.columns import Origins
from ordinate.solver.likelihood import Layout, Likelihood
from ordinate.solver.rows import Rows


@pytest.mark.parametrize(("family", "link"), reference.MODELS)
@pytest.mark.parametrize(
    ("nominal", "scale", "levels"), [(0, 0, 2), (0, 0, 14), (2, 0, 4), (0, 1, 3), (2, 2, 4)]
)
def test_derivatives_match_autograd(family, link, nominal, scale, levels):
    rng, layout = np.random.default_rng(0), Layout(levels - 1, nominal, 2, scale)
    X, W, S = rng.normal(size=(40, 2)), rng.random((40, nominal)), rng.normal(size=(40, scale))
    X[:4] *= 8
    ranks, weight, offset = np.arange(40) % levels, rng.random(40), rng.normal(size=40)
    at = np.r_[np.linspace(-2, 2, levels - 1), rng.normal(size=len(layout) - levels + 1) / 8]
    at[layout.slopes] = 0.4

    def loss(p):
        thresholds, by_cut, slopes, spread = layout.split(p)
        score = torch.tensor(X) @ slopes + torch.tensor(offset)
        logits = (score[:, None] + torch.tensor(W) @ by_cut - thresholds) / (torch.tensor(S) @ spread).exp()[
            :, None
        ]
        return nn.OrdinalNLLLoss(family, link, reduction="none")(logits, torch.tensor(ranks)) * torch.tensor(
            weight
        )

    rows = Rows(X, ranks, levels, weight, offset, W if nominal else None, S if scale else None)
    likelihood = Likelihood(get_family(family, link), layout, Origins(*map(np.zeros, (nominal, 2, scale))))
    totals, by_row = (
        likelihood.totals(at, True, rows),
        torch.autograd.functional.jacobian(loss, torch.tensor(at)),
    )
    assert totals.loss == pytest.approx(loss(torch.tensor(at)).sum().item(), rel=1e-10)
    assert_allclose(likelihood.row_gradients(at, rows), by_row, rtol=1e-7, atol=1e-9)
    assert_allclose(totals.gradient, by_row.sum(0), rtol=1e-7, atol=1e-9)
    hessian = torch.autograd.functional.hessian(lambda p: loss(p).sum(), torch.tensor(at))
    assert_allclose(totals.hessian.dense(), hessian, rtol=1e-5, atol=1e-7)


def test_the_quick_normal_cdf_is_exact():
    t = np.random.default_rng(0).uniform(-17, 17, 100_000)
    assert_allclose(LINKS["probit"].cdf_and_pdf(t)[0], special.ndtr(t), rtol=0, atol=5e-16)


def awkward(kind):
    X, y = simulate(40_000)
    if kind == "sorted":
        return X[np.argsort(y)], np.sort(y)
    if kind == "rare level":
        y = np.where(y >= 2, y + 1, y)
        y[[5, 17]] = 2
    if kind == "rare dummy":
        X[:, 1] = np.isin(np.arange(len(y)), [1, 2, 3, 4, 5, 6])
    if kind == "heavy tails":
        X[:, 2] = np.exp(3 * X[:, 2])
    return X, y


@pytest.mark.parametrize(
    "options", [{}, {"link": "cloglog"}, {"family": "sequential"}, {"alpha": 0.01, "l1_ratio": 0.5}]
)
@pytest.mark.parametrize("kind", ["plain", "sorted", "rare level", "rare dummy", "heavy tails"])
def test_the_warm_start_never_changes_the_answer(kind, options, monkeypatch):
    X, y = awkward(kind)
    quick = all_estimates(OrdinalRegression(**options).fit(X, y))
    monkeypatch.setattr(solver, "sample_size", lambda source, _: len(source))
    plain = all_estimates(OrdinalRegression(**options).fit(X, y))
    assert_allclose(quick["estimate"], plain["estimate"], atol=1e-9)
    assert_allclose(quick["std_error"], plain["std_error"], rtol=1e-5)


@pytest.mark.parametrize("rows", [300, 70_000])
@pytest.mark.parametrize(
    "layout", [np.asfortranarray, np.float32, np.int32, sparse.csr_matrix, sparse.coo_array]
)
def test_layouts_agree(layout, rows):
    X, y = simulate(rows, 12)
    X = np.round(X * 4) * (abs(X) > (2.4 if rows > 300 else 1))
    X[:, 0] += 2020
    model, plain = OrdinalRegression().fit(layout(X), y), OrdinalRegression().fit(X, y)
    assert_allclose(all_estimates(model), all_estimates(plain), rtol=1e-7, atol=1e-12)
    assert_allclose(model.predict_proba(layout(X)), plain.predict_proba(X))


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
def test_soft_targets_are_weighted_rows(family):
    X, soft = simulate(50)[0], np.random.default_rng(0).dirichlet(np.ones(3), 50)
    expanded = OrdinalRegression(family=family).fit(X.repeat(3, 0), np.tile(range(3), 50), soft.ravel())
    assert_allclose(all_estimates(OrdinalRegression(family=family).fit(X, soft)), all_estimates(expanded))


def test_an_offset_fixes_a_slope():
    X, y = simulate(200)
    full = OrdinalRegression().fit(X, y)
    part = OrdinalRegression().fit(X[:, 1:], y, offset=X[:, 0] * full.coef_[0])
    assert_allclose(part.predict_proba(X[:, 1:], offset=X[:, 0] * full.coef_[0]), full.predict_proba(X))
    with pytest.raises(InputError, match="offset"):
        part.predict(X[:, 1:])


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("rows", "columns", "slack"), [(200, 8, 1e-9), (30, 60, 1e-7), (300, 700, 1e-5)])
def test_penalised_fits_meet_the_optimality_conditions(rows, columns, slack, l1_ratio):
    X, y = simulate(rows, columns)
    X = X * np.geomspace(0.1, 10, columns) + 1
    model = OrdinalRegression(alpha=0.03, l1_ratio=l1_ratio).fit(X, y)
    slopes, thresholds = (torch.tensor(v, requires_grad=True) for v in (model.coef_, model.thresholds_))
    nn.OrdinalNLLLoss()(torch.tensor(X) @ slopes, torch.tensor(y), thresholds=thresholds).backward()
    pull = slopes.grad.numpy() / X.std(0) + 0.03 * (1 - l1_ratio) * model.coef_ * X.std(0)
    active = model.coef_ != 0
    assert_allclose(thresholds.grad, 0, atol=slack)
    assert_allclose(pull[active], -0.03 * l1_ratio * np.sign(model.coef_[active]), atol=slack)
    assert (abs(pull[~active]) <= 0.03 * l1_ratio + slack).all()
    assert model.coefficients()["p_value"].isna().all()


def test_fifty_thousand_levels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 2))
    y = np.exp(X @ [1, -2] + rng.normal(size=50_000))
    model = OrdinalRegression("probit").fit(X, y)
    assert len(model.levels_) == 50_000
    assert_allclose(model.coef_, [1, -2], atol=0.03)
    assert_allclose(np.log(model.predict(X)).clip(-3, 3), (X @ [1, -2]).clip(-3, 3), atol=0.1)
    with pytest.raises(InputError, match="limit"):
        OrdinalRegression(family="adjacent").fit(X, y)


@pytest.mark.filterwarnings("ignore:(Separation|Redundant)")
@given(
    seed=st.integers(0, 10**6),
    model=st.sampled_from([pair for pair in reference.MODELS if "cauchit" not in pair]),
    rows=st.integers(8, 80),
    signal=st.sampled_from([0, 1, 5, 50]),
)
def test_a_concave_likelihood_always_converges(seed, model, rows, signal):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.standard_cauchy(rows), rng.random((rows, 2)) < 0.2, rng.normal(size=rows)]
    y = np.argsort(np.argsort(signal * X[:, 1:].sum(1) + rng.normal(size=rows))) * 4 // rows
    fitted = OrdinalRegression(*model[::-1]).fit(X, y, np.exp(2 * rng.normal(size=rows)))
    assert fitted.converged_
    assert_allclose(fitted.predict_proba(X).sum(1), 1)


@pytest.mark.parametrize("seed", range(8))
def test_a_small_difference_of_large_columns_is_redundant(seed):
    rng = np.random.default_rng(seed)
    start, length = 1.7e9 + rng.integers(3e7, size=500), rng.integers(60, 1800, 500)
    y = np.digitize(length / 500 + rng.logistic(size=500), [1, 2, 3])
    with pytest.warns(UserWarning, match="Redundant"):
        model = OrdinalRegression().fit(np.c_[start, start + length, length], y)
    assert model.loglik_ == pytest.approx(OrdinalRegression().fit(np.c_[start, length], y).loglik_, abs=1e-6)


def test_a_cauchit_fit_finds_the_higher_of_two_maxima():
    rng = np.random.default_rng(14)
    X, offset = rng.normal(size=(20, 2)), 8 * rng.normal(size=20)
    y = np.digitize(X @ [2, -2] + rng.standard_cauchy(20), [-2, 2])

    def loss(values):
        edges = np.r_[-np.inf, values[0], values[0] + abs(values[1]), np.inf]
        score = X @ values[2:] + offset
        return -np.log((np.arctan(edges[y + 1] - score) - np.arctan(edges[y] - score)) / np.pi).sum()

    maxima = [-optimize.minimize(loss, start).fun for start in 5 * rng.normal(size=(20, 4))]
    assert np.ptp(maxima) > 1
    assert OrdinalRegression(link="cauchit").fit(X, y, offset=offset).loglik_ == pytest.approx(
        max(maxima), abs=1e-5
    )


@pytest.mark.parametrize(
    ("years", "degree", "start"), [(21, 3, 2000), (25, 3, 1990), (9, 3, 2015), (30, 3, 1990.1), (25, 4, 1990)]
)
@pytest.mark.parametrize("rows", [600, 40_000])
def test_raw_powers_of_a_year_fit_as_centred_ones_do(years, degree, start, rows):
    rng = np.random.default_rng(0)
    year, other = start + rng.integers(years, size=rows), rng.normal(size=rows)
    centred = (year - year.mean()) / year.std()
    y = np.digitize(0.3 * centred**3 + other + rng.logistic(size=rows), [-1, 0, 1])
    raw, nice = (np.c_[values[:, None] ** np.arange(1.0, degree + 1), other] for values in (year, centred))
    model, expected = OrdinalRegression().fit(raw, y), OrdinalRegression().fit(nice, y)
    assert model.loglik_ == pytest.approx(expected.loglik_, abs=1e-4)
    assert_allclose(model.predict_proba(raw), expected.predict_proba(nice), atol=1e-5)
    assert_allclose(model.coefficients()["z"][-2:], expected.coefficients()["z"][-2:], rtol=1e-4)
    tests = [each.proportional_odds_test().table["statistic"][-3:] for each in (model, expected)]
    assert_allclose(*tests, rtol=1e-3)
