import pickle

import numpy as np
import pandas as pd
import pytest
import reference_maths as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from tables import TABLES, D, all_estimates, expected, jobs, wine

import ordinate
from ordinate import InputError, fit, plots
from ordinate.solver.mixed import laplace, precision
from ordinate.solver.mixed.structure import Grouped

R = expected("mixed")
WINE = "rating ~ temp + contact + (1 | judge)"
TABLES = TABLES | {"few_jobs": jobs[::3]}


@pytest.fixture(scope="module")
def model():
    return fit(WINE, wine)


def grouped(groups, size, deviation, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": np.arange(groups * size) // size, "x": rng.normal(size=groups * size)})
    latent = data.x + deviation * rng.normal(size=groups)[data.g] + rng.logistic(size=len(data))
    return data.assign(y=np.digitize(latent, [-1, 1]), h=rng.integers(12, size=len(data)))


@pytest.mark.parametrize("case", R)
def test_agrees_with_clmm(case):
    # Unlike clm, clmm means loglog by cloglog.
    r = R[case]
    model = fit(
        r["formula"],
        TABLES[r["table"]],
        link=r["link"].replace("cloglog", "loglog"),
        quadrature_points=1 if r["points"] == 1 else None,
    )
    assert model.loglik_ == pytest.approx(r["loglik"], abs=1e-3)
    assert_allclose(
        all_estimates(model)[["estimate", "std_error"]].T, [r["estimates"], r["errors"]], atol=1e-3
    )
    assert_allclose(np.sort(model.variance_components()["variance"]), r["variances"], atol=1e-3, rtol=1e-3)


def test_the_published_wine_fit(model):
    assert [model.loglik_, *model.coef_] == pytest.approx([-81.53246, 3.0619, 1.8334], abs=1e-4)
    assert model.variance_components()["variance"].item() == pytest.approx(1.2877, abs=1e-4)
    assert model.intraclass_correlation()["judge"] == pytest.approx(
        1.2877 / (1.2877 + np.pi**2 / 3), abs=1e-4
    )
    effects = model.group_effects()
    assert_allclose(
        [effects["estimate"], effects["std_error"] ** 2],
        [R["wine"]["effects"], R["wine"]["effect_variances"]],
        atol=1e-3,
    )
    assert_allclose(plots.caterpillar(model).lines[1].get_xdata(), np.sort(effects["estimate"]))
    assert "judge: Intercept" in str(model.summary())


def test_the_default_rule_is_accurate_with_two_rows_a_group_and_a_large_variance():
    data = grouped(150, 2, 6)
    model = fit("y ~ x + (1 | g)", data)
    u, cuts = np.linspace(-9, 9, 2001), np.r_[-np.inf, model.thresholds_, np.inf]
    score = data.x.to_numpy() * model.coef_ + model.variance_components()["std_dev"].item() * u[:, None]
    by_row = special.expit(cuts[data.y + 1] - score) - special.expit(cuts[data.y] - score)
    by_group = integrate.trapezoid(
        by_row.reshape(len(u), -1, 2).prod(2) * stats.norm.pdf(u)[:, None], u, axis=0
    )
    assert model.loglik_ == pytest.approx(np.log(by_group).sum(), abs=2e-3)
    assert_allclose(
        all_estimates(model).iloc[:, :2],
        all_estimates(fit("y ~ x + (1 | g)", data, quadrature_points=161)).iloc[:, :2],
        atol=1e-3,
    )


@pytest.mark.parametrize("dense_cells", [0, 10**6])
@pytest.mark.parametrize(
    ("link", "parts"),
    [(link, {}) for link in reference.LINKS]
    + [(link, {"nominal": "~ n", "scale": "~ x"}) for link in ("logit", "cloglog")],
)
def test_the_laplace_gradient_is_exact(link, dense_cells, parts, monkeypatch):
    monkeypatch.setattr(precision, "_MOST_DENSE_CELLS", dense_cells)
    data = grouped(25, 12, 1).assign(n=np.arange(300) % 2 + 1)
    model = fit("y ~ x + (1 + x | g) + (1 + x || h)", data, link=link, frequency_weights="n", **parts)
    arranged, optimum, _ = (training := model.fit_.training).mixed.maximise(training.rows, training.solution)
    objective, at = laplace.Laplace(arranged), optimum.parameters + 0.05
    numerical = [
        (objective(at + step)[0] - objective(at - step)[0]) / 2e-4 for step in 1e-4 * np.eye(len(at))
    ]
    assert_allclose(objective(at)[1], numerical, rtol=1e-5, atol=1e-5)


def test_predictions_for_known_and_new_groups(model):
    rows = pd.DataFrame({"temp": "warm", "contact": "no", "judge": [1, 99, None]})
    cdf, margins = (
        pickle.loads(pickle.dumps(model)).predict_distribution(rows).cdf[:, :-1],
        model.thresholds_ - model.coef_[0],
    )
    assert_allclose(cdf[0], special.expit(margins - model.group_effects()["estimate"][0]))
    normal = stats.norm(0, model.variance_components()["std_dev"].item())
    averaged = [normal.expect(lambda u, margin=margin: special.expit(margin - u)) for margin in margins]
    assert_allclose(cdf[1:], [averaged] * 2, atol=1e-8)
    assert_allclose(
        model.predict_distribution(rows.drop(columns="judge"), marginal=True).cdf[0, :-1], averaged, atol=1e-8
    )
    for bad, message in [
        (rows.drop(columns="judge"), "marginal=True"),
        (rows.assign(judge="1"), "not among"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(bad)


@pytest.mark.parametrize("parts", [{}, {"nominal": "~ h", "scale": "~ x"}])
def test_marginal_effects_allow_for_the_variance_and_its_error(parts):
    data = grouped(40, 10, 1.5)
    model = fit("y ~ x + (1 + x | g)", data, **parts)
    estimates = model.fit_

    def effect():
        up, down = (
            model.predict_distribution(data.assign(x=data.x + step), marginal=True).expected_rank().mean()
            for step in (1e-3, -1e-3)
        )
        return (up - down) / 2e-3

    base, jacobian = effect(), []
    for values in (estimates.parameters, estimates.random.root.reshape(-1)):
        for place in range(len(values)):
            values[place] += 1e-6
            jacobian.append((effect() - base) / 1e-6)
            values[place] -= 1e-6
    row = model.marginal_effects("x", "expected_rank").iloc[0]
    assert [row.estimate, row.std_error**2] == pytest.approx(
        [base, estimates.covariance.variances(np.array([jacobian]))[0]], rel=1e-3
    )


def test_likelihood_ratio_tests(model):
    fixed = fit("rating ~ temp + contact", wine)
    statistic = 2 * (86.491923 - 81.53246)
    assert ordinate.likelihood_ratio_test(fixed, model)["p_value"].iloc[1] == pytest.approx(
        stats.chi2.sf(statistic, 1) / 2, rel=1e-3
    )
    smaller = ordinate.likelihood_ratio_test(fit("rating ~ temp + (1 | judge)", wine), model)[
        "statistic"
    ].iloc[1]
    assert model.term_tests("likelihood_ratio").loc["contact", "statistic"] == pytest.approx(smaller)
    with pytest.raises(InputError, match="not nested"):
        ordinate.likelihood_ratio_test(fit("rating ~ temp + (1 | bottle)", wine), model)


@pytest.mark.parametrize("terms", ["(1 | bottle)", "(1 | bottle) + (1 | temp)"])
@pytest.mark.filterwarnings("ignore:No p-value")
def test_a_variance_of_zero_is_a_result(terms):
    model = fit(f"rating ~ temp + contact + {terms}", wine)
    assert (model.variance_components()["variance"] == 0).all()
    assert "estimated at 0" in str(model.summary())
    tables = all_estimates(model), all_estimates(fit("rating ~ temp + contact", wine))
    assert_allclose(*(table[["estimate", "std_error"]] for table in tables), atol=1e-3)


@pytest.mark.parametrize("terms", ["(1 | g)", "(1 + x | g)"])
def test_counts_units_and_row_order_do_not_matter(terms):
    data = grouped(30, 8, 1).assign(n=np.arange(240) % 3)
    counted = fit(f"y ~ x + {terms}", data, frequency_weights="n")
    repeated = data.loc[data.index.repeat(data.n)].sample(frac=1, random_state=0)
    moved = fit(
        f"y ~ x + {terms}", repeated.assign(x=repeated.x * 100 + 2020, g="g" + repeated.g.astype(str))
    )
    assert (moved.loglik_, moved.coefficients()["z"].item()) == pytest.approx(
        (counted.loglik_, counted.coefficients()["z"].item()), rel=1e-3
    )


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("(1 | row)", {}, "one row for each group"),
        ("(1 | all)", {}, "single group"),
        ("(1 | judge) + (1 | judge)", {}, "repeats"),
        ("(1 | nobody)", {}, "nobody"),
        ("(1 | log(judge))", {}, "must be columns"),
        ("temp:(1 | judge)", {}, "its own term"),
        ("(1 | judge)", {"family": "sequential"}, "family"),
        ("(1 | judge)", {"cluster": "bottle"}, "cluster"),
        ("(1 | judge)", {"sampling_weights": "all"}, "sampling_weights"),
        ("(1 | judge)", {"alpha": 0.1}, "alpha"),
        ("(1 + bottle | judge)", {"quadrature_points": 99}, "9,801 nodes"),
        ("(1 | bottle) + (1 | judge)", {"quadrature_points": 9}, "single grouping factor"),
    ],
)
def test_what_cannot_be_fitted_is_refused(terms, options, message):
    with pytest.raises(InputError, match=message):
        fit(f"rating ~ contact + {terms}", wine.assign(row=range(72), all=1), **options)


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from([*"()|+-*:/10.~`'[", "||", "judge", "temp", "bottle", " ", "(1 | judge)", "I("]),
        max_size=9,
    )
)
def test_any_formula_gives_a_model_or_a_clear_error(tokens):
    try:
        assert np.isfinite(fit("rating ~ " + "".join(tokens), wine).loglik_)
    except InputError as error:
        assert len(str(error)) > 20  # noqa: PT017


def test_a_comparison_uses_one_approximation_for_both_models():
    data = grouped(200, 2, 3)
    large = fit("y ~ x + (1 | g) + (1 | h)", data, quadrature_points=1)
    table = ordinate.likelihood_ratio_test(fit("y ~ x + (1 | g)", data), large)
    assert table["loglik"].tolist() == pytest.approx(
        [fit("y ~ x + (1 | g)", data, quadrature_points=1).loglik_, large.loglik_]
    )


@pytest.mark.parametrize("term", ["(0 + b | g)", "(b || g)", "(0 + C(b) | g)", "(1 + b | g)"])
def test_a_category_may_have_a_random_effect_for_each_value(term):
    model = fit(f"y ~ x + b + {term}", D)
    assert model.loglik_ == pytest.approx(-769.91178, abs=1e-4)
    assert len(model.variance_components()) == 2


DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(wine.judge, "D")


@pytest.mark.parametrize(
    ("fitted", "other"),
    [
        (DAYS, DAYS.dt.date),
        (DAYS.dt.date, DAYS),
        (wine.judge / 10, (wine.judge / 10).astype("float32")),
        ((wine.judge / 10).astype("float32"), wine.judge / 10),
        (wine.judge.map("j{}".format), wine.judge.map("J{} ".format)),
    ],
)
def test_groups_are_recognised_in_another_spelling(fitted, other):
    model = fit("rating ~ temp + (1 | judge)", wine.assign(judge=fitted))
    assert_allclose(*(model.predict_proba(wine.assign(judge=judge)) for judge in (other, fitted)))


def test_intervals_of_group_effects_cover_with_few_groups():
    group, hits = np.arange(600) // 100, []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        effects = rng.normal(size=6)
        data = {"g": group, "y": np.digitize(effects[group] + rng.logistic(size=600), [-1, 1])}
        table = ordinate.fit("y ~ 1 + (1 | g)", data).group_effects()
        hits.append((table["ci_low"] < effects) & (effects < table["ci_high"]))
    assert 0.9 < np.mean(hits) < 0.99


def test_each_result_says_whether_it_is_for_a_known_group(model):
    pooled, known, averaged = ordinate.pool([model, model]), "for a known group", "averaged over groups"
    for each in (model, pooled):
        for result in (
            each.coefficients(),
            each.odds_ratios(),
            each.contrasts("temp"),
            ordinate.results_table(each),
        ):
            assert known in str(result)
        for result in (
            each.marginal_effects(),
            each.average_predictions(),
            each.contrasts("temp", scale="probability"),
        ):
            assert averaged in str(result)
    for result in (model.profile_intervals(), model.summary().facts, plots.forest(model).get_xlabel()):
        assert known in str(result)
    for result in (
        model.predictions(wine),
        model.win_probability("temp"),
        plots.probabilities(model, "temp").get_ylabel(),
    ):
        assert averaged in str(result)
    assert "group" not in str(fit("rating ~ temp", wine).coefficients())


def test_a_correlation_of_one_is_flagged():
    data = grouped(30, 20, 0)
    shifts = np.random.default_rng(1).normal(size=30)[data.g] * (2 + data.x)
    singular = fit(
        "y ~ x + (1 + x | g)",
        data.assign(
            y=np.digitize(shifts / 3 + data.y + np.random.default_rng(2).normal(size=600), [0, 1, 2])
        ),
    )
    covariance = singular.random_covariance().to_numpy()
    assert covariance[0, 1] ** 2 == pytest.approx(covariance.diagonal().prod())
    assert "singular" in " ".join(singular.summary().notes)
    assert "singular" not in str(fit("y ~ x + (1 + x | g)", D).summary())


@pytest.mark.parametrize(
    "terms", ["(1 + x | top) + (1 | g)", "(1 | top/middle/g)", "(1 + x | g) + (1 + x | middle)"]
)
def test_nesting_gives_what_the_dense_decomposition_does(terms, monkeypatch):
    data = grouped(48, 10, 1).assign(middle=lambda rows: rows.g // 3, top=lambda rows: rows.g // 6)
    data["y"] = np.digitize(data.y + np.sin(data.middle * 2) + np.cos(data.top) * (1 + data.x), [0, 1, 2])
    nested = fit(f"y ~ x + {terms}", data, quadrature_points=1)
    monkeypatch.setattr(Grouped, "parents", None)
    dense = fit(f"y ~ x + {terms}", data, quadrature_points=1)
    assert nested.loglik_ == pytest.approx(dense.loglik_, abs=1e-7)
    assert_allclose(*(each.group_effects().iloc[:, 3:] for each in (nested, dense)), atol=1e-3)


def test_many_nested_groups_find_their_variances():
    rng, inner = np.random.default_rng(0), np.arange(49_200) // 3
    latent = (
        rng.normal(size=16_400)[inner] + 0.7 * rng.normal(size=8200)[inner // 2] + rng.logistic(size=49_200)
    )
    model = fit("y ~ (1 | g/h)", {"y": np.digitize(latent, [-1, 0, 1]), "g": inner // 2, "h": inner % 2})
    assert_allclose(model.variance_components()["std_dev"], [0.7, 1], atol=0.04)


def test_too_many_slopes_are_refused_with_advice_that_fits():
    with pytest.raises(InputError, match="random term"):
        fit("y ~ C(item) + (1 | g)", grouped(30, 100, 1).assign(item=np.arange(3000) % 601))
