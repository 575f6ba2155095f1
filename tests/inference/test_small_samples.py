"""Tests and intervals where few clusters or groups inform them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from tables import D

import ordinate
from ordinate import fit
from ordinate.errors import InputError, OrdinateWarning

BINARY = D.assign(y=(D.y > D.y.median()).astype(int), w=1 + D.k)


def jackknife_by_hand(model, data, clusters, weight=1.0):
    """The covariance of the slopes of a logistic regression on x and z, from its closed forms."""
    X = np.c_[-np.ones(len(data)), data.x, data.z]
    p = special.expit(X @ np.r_[model.thresholds_, model.coef_])
    scores, weighted = X * (weight * (data.y.to_numpy() - p))[:, None], X * (weight * p * (1 - p))[:, None]
    members = [clusters == label for label in np.unique(clusters)]
    moves = np.array([np.linalg.solve(X[~own].T @ weighted[~own], scores[own].sum(0)) for own in members])
    return (moves.T @ moves)[1:, 1:] * (1 - 1 / len(members))


def test_clusters_get_the_jackknife_with_t_and_hotellings_f():
    data = BINARY.assign(site=np.arange(len(D)) % 12)
    model = fit("y ~ x + z", data, cluster="site")
    covariance, table = jackknife_by_hand(model, data, data.site.to_numpy()), model.coefficients()
    errors = np.sqrt(covariance.diagonal())
    assert_allclose(table["std_error"], errors, rtol=1e-6)
    assert_allclose(table["p_value"], 2 * stats.t.sf(abs(model.coef_) / errors, 11), rtol=1e-5)
    assert_allclose(table["ci_high"], model.coef_ + stats.t.ppf(0.975, 11) * errors, rtol=1e-6)
    assert_allclose(model.term_tests()["p_value"], table["p_value"])
    squared = model.coef_ @ np.linalg.solve(covariance, model.coef_)
    joint = model.wald_test(["x", "z"]).loc["joint", "p_value"]
    # The second hypothesis is charged against the number of equal clusters that these are worth for the slopes.
    X = np.c_[-np.ones(len(data)), data.x, data.z]
    p = special.expit(X @ np.r_[model.thresholds_, model.coef_])
    centred = X[:, 1:] - np.average(X[:, 1:], 0, p * (1 - p))
    inverse = np.linalg.inv(centred.T * p * (1 - p) @ centred)
    leverage = (centred @ inverse * centred).sum(1) * (data.y - p) ** 2
    shares = np.bincount(data.site, leverage) / leverage.sum()
    residual = 11 * (1 - 1 / min(11, 1 / (shares @ shares)))
    assert joint == pytest.approx(stats.f.sf(squared / 2 / (1 + 1 / residual), 2, residual), rel=1e-5)
    assert (model.marginal_effects()["df"] == 11).all()


@pytest.mark.parametrize(("copies", "effective"), [([1] * 12, 11), ([1] * 10 + [5] * 2, 20**2 / 60)])
def test_a_joint_test_counts_unequal_clusters_as_fewer(copies, effective):
    # With no effect, every row of this design has the same leverage.
    rng, site = np.random.default_rng(0), np.arange(12).repeat(np.multiply(copies, 8))
    data = pd.DataFrame({"site": site, "y": rng.integers(2, size=len(site))})
    data[["x", "z"]] = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], (len(site) // 4, 1))
    model = fit("y ~ x + z", data, cluster="site")
    degrees = stats.hmean(model.coefficients()["df"])
    residual = model.wald_test(["x", "z"]).loc["joint", "df_residual"]
    assert residual == pytest.approx(degrees * (1 - 1 / effective), rel=0.01)


def test_many_small_clusters_come_close_to_the_exact_jackknife():
    data = BINARY.assign(site=np.arange(len(D)) // 2)
    model = fit("y ~ x + z", data, cluster="site")
    exact = jackknife_by_hand(model, data, data.site.to_numpy())
    assert_allclose(model.coefficients()["std_error"], np.sqrt(exact.diagonal()), rtol=0.01)


def test_survey_weights_report_the_sandwich_and_test_by_the_jackknife():
    data = BINARY[:80]
    table = (model := fit("y ~ x + z", data, sampling_weights="w")).coefficients()
    plain = fit("y ~ x + z", data, sampling_weights="w", errors="sandwich").coefficients()
    assert_allclose(table["std_error"], plain["std_error"])
    exact = jackknife_by_hand(model, data, np.arange(80), data.w.to_numpy())
    assert_allclose(table["estimate"] / table["z"], np.sqrt(exact.diagonal()), rtol=0.02)
    assert "df" not in plain


def test_one_treated_cluster_has_no_test_and_two_have_a_wide_one(tmp_path):
    data = D.assign(site=np.arange(len(D)) % 40)
    with pytest.warns(OrdinateWarning, match="No p-value or interval for 'arm'"):
        model = fit("y ~ arm + x", data.assign(arm=(data.site == 0) * 1), cluster="site")
    ordinate.save(model, tmp_path / "model.ord")
    for table in (
        ordinate.load(tmp_path / "model.ord").coefficients(),
        model.term_tests(),
        model.marginal_effects(quantity="expected_rank"),
        model.wald_test(["arm", "x"])[:2],
    ):
        assert table["p_value"].isna().tolist() == [True, False]
    table = model.predictions({"arm": [0, 1], "x": [0, 0]})
    assert table["std_error"].isna().equals(table["arm"] == 1)
    assert (
        fit("y ~ arm + x", data.assign(arm=(data.site < 2) * 1), cluster="site").coefficients()["df"].iloc[0]
        < 2
    )


def test_a_slope_within_clusters_is_tested_beside_their_own_dummies():
    with pytest.warns(OrdinateWarning, match="No p-value"):
        table = fit("y ~ x + C(site)", D.assign(site=np.arange(len(D)) % 10), cluster="site").coefficients()
    assert table["p_value"].notna().tolist() == [True] + [False] * 9


def test_clustered_tests_hold_their_size_at_ten_clusters():
    rng, rejected = np.random.default_rng(0), []
    for _ in range(200):
        site = np.arange(10).repeat(rng.integers(5, 50, 10))
        latent = rng.normal(size=10)[site] + rng.logistic(size=len(site))
        data = pd.DataFrame({"y": np.digitize(latent, [-1, 1]), "site": site, "arm": site % 2})
        rejected.append(fit("y ~ arm", data, cluster="site").coefficients()["p_value"].iloc[0] < 0.05)
    assert 0.01 < np.mean(rejected) < 0.075


def test_the_errors_option_is_checked():
    with pytest.raises(InputError, match="clusters or sampling weights"):
        fit("y ~ x", D, errors="sandwich")
    with pytest.raises(InputError, match="errors must be"):
        fit("y ~ x", D, cluster="g", errors="HC3")


@pytest.mark.filterwarnings("ignore:Redundant")
@pytest.mark.parametrize("formula", ["y ~ C(line) + C(strain) + x", "y ~ x + C(strain) + C(line)"])
@pytest.mark.parametrize("method", ["wald", "likelihood_ratio"])
def test_a_term_is_tested_only_for_what_the_others_cannot_take_over(formula, method):
    strain = pd.factorize(D.g)[0] % 6
    data = D.assign(strain=strain, line=strain // 2)
    table = fit(formula, data).term_tests(method)
    assert table.loc[["C(line)", "C(strain)"], "df"].tolist() == [0, 3]
    spelled_out = fit("y ~ C(line) + x + within", data.assign(within=pd.Categorical(strain * (strain % 2))))
    assert table.loc["C(strain)", "statistic"] == pytest.approx(
        spelled_out.term_tests(method).loc["within", "statistic"]
    )


def test_a_mixed_model_compares_groups_as_a_t_test_of_their_means_would():
    rng, site = np.random.default_rng(1), np.arange(6).repeat(400)
    shift, x = rng.normal(size=6), rng.normal(size=len(site))
    y = np.digitize(shift[site] + x + rng.logistic(size=len(site)), [-2, -1, 0, 1, 2])
    data = pd.DataFrame({"y": y, "site": site, "arm": site % 2, "x": x})
    model = fit("y ~ arm + x + (1 | site)", data)
    table, means = model.coefficients(), np.r_[0, fit("y ~ C(site) + x", data).coef_[:5]]
    assert table.loc["arm", "df"] == pytest.approx(4, abs=0.01)
    assert table.loc["x", "df"] > 1000
    assert table.loc["arm", "p_value"] == pytest.approx(
        stats.ttest_ind(means[::2], means[1::2]).pvalue, rel=0.03
    )
    assert_allclose(model.term_tests()["p_value"], table["p_value"], rtol=1e-6)
    nested = ordinate.likelihood_ratio_test(fit("y ~ x + (1 | site)", data), model)
    for p_value in (nested["p_value"].iloc[1], model.term_tests("likelihood_ratio").loc["arm", "p_value"]):
        assert p_value == pytest.approx(table.loc["arm", "p_value"], rel=0.03)


def test_a_random_slope_leaves_its_term_as_many_degrees_as_there_are_groups():
    rng, site = np.random.default_rng(1), np.arange(8).repeat(100)
    x = rng.normal(size=len(site))
    latent = rng.normal(size=8)[site] + rng.normal(size=8)[site] * x + rng.logistic(size=len(site))
    model = fit("y ~ x + (1 + x | site)", {"y": np.digitize(latent, [-1, 0, 1]), "x": x, "site": site})
    assert model.coefficients().loc["x", "df"] == pytest.approx(7)


def test_a_correlation_is_not_on_a_boundary():
    table = ordinate.likelihood_ratio_test(*(fit(f"y ~ x + (x {bar} g)", D) for bar in ("||", "|")))
    assert table["p_value"].iloc[1] == pytest.approx(stats.chi2.sf(table["statistic"].iloc[1], 1))


def test_pairs_within_sites_keep_their_variance():
    rng, g = np.random.default_rng(0), np.arange(300).repeat(2)
    site, x = g // 30, rng.normal(size=600)
    latent = x + 2 * rng.normal(size=300)[g] + 0.7 * rng.normal(size=10)[site] + rng.logistic(size=600)
    data = pd.DataFrame({"y": (latent > 0) * 1, "x": x, "g": g, "site": site})
    nested = fit("y ~ x + (1 | site/g)", data)

    def exact_loglik(threshold, slope, outer, inner):
        nodes, weights = special.roots_hermitenorm(41)
        weights, shifts = weights / weights.sum(), outer * nodes[:, None] + inner * nodes
        rows = special.expit((2 * data.y.to_numpy() - 1) * (slope * x - threshold + shifts[..., None]))
        pairs = np.einsum("oig,i->og", rows.reshape(41, 41, 300, 2).prod(3), weights)
        return np.log(weights @ pairs.reshape(41, 10, 30).prod(2)).sum()

    ours = np.r_[nested.thresholds_, nested.coef_, nested.variance_components()["std_dev"]]
    best = optimize.minimize(lambda values: -exact_loglik(*values), ours)
    assert_allclose(ours[[1, 3]], best.x[[1, 3]], rtol=0.04)
    assert_allclose(ours, best.x, atol=0.1)
    assert nested.loglik_ == pytest.approx(-best.fun, abs=0.6)
    plain = fit("y ~ x + (1 | site/g)", data, quadrature_points=1)
    assert plain.variance_components()["std_dev"].iloc[1] < 0.85 * best.x[3]


@pytest.mark.parametrize("options", [{}, {"scale": "~ z"}, {"link": "probit"}])
@pytest.mark.parametrize("outcome", ["continuous", "one level in one cluster"])
def test_levels_that_one_cluster_holds_leave_the_jackknife_near_that_of_refits(outcome, options):
    rng, site = np.random.default_rng(0), np.arange(15).repeat(12)
    x, z = rng.normal(size=(2, len(site)))
    y = x + rng.normal(size=15)[site] + rng.logistic(size=len(site))
    if outcome != "continuous":
        y = np.digitize(y, [-1.5, -0.5, 0.5, 1.5])
        y[(y == 2) & (site > 0)] = 3
    data = pd.DataFrame({"y": y, "x": x, "z": z, "site": site})
    model = fit("y ~ x", data, cluster="site", **options)
    moves = [fit("y ~ x", data[site != left], **options).coef_[0] - model.coef_[0] for left in range(15)]
    assert model.coefficients()["std_error"].iloc[0] == pytest.approx(
        np.linalg.norm(moves) * (14 / 15) ** 0.5, rel=0.1
    )


def test_groups_are_the_same_under_another_name():
    data = D.assign(site=pd.factorize(D.g)[0] % 5)
    large = fit("y ~ x + (1 | site/g)", data)
    tables = [
        ordinate.likelihood_ratio_test(fit(f"y ~ x + (1 | {name})", data), large) for name in ("g", "site:g")
    ]
    assert_allclose(tables[0], tables[1], atol=1e-5)


def test_effects_on_few_rows_refer_to_t():
    row = fit("y ~ x + z", D[:40]).marginal_effects("x", quantity="expected_rank").iloc[0]
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(row["estimate"] / row["std_error"]), 37))


def test_jackknife_errors_with_a_scale_term_do_not_depend_on_the_order_of_rows():
    one, other = (fit("y ~ x + z", rows, cluster="g", scale="~ k") for rows in (D, D.sort_values("k")))
    assert_allclose(one.coefficients(), other.coefficients(), rtol=1e-6)


def test_a_profile_on_few_rows_ends_where_a_linear_models_t_interval_would():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 2)), columns=["x", "z"])
    data["y"] = np.digitize(data.x + rng.logistic(size=40), [-1, 1])
    model = fit("y ~ x + z", data)
    for limit in model.profile_intervals("x").iloc[0, 1:]:
        pinned = fit("y ~ z + offset(known)", data.assign(known=limit * data.x))
        # 2.026192 is R's qt(0.975, 37).
        assert 2 * (model.loglik_ - pinned.loglik_) == pytest.approx(
            40 * np.log1p(2.026192**2 / 37), rel=1e-5
        )


@pytest.mark.filterwarnings("ignore::ordinate.OrdinateWarning")
def test_a_rare_group_is_no_evidence_against_proportional_odds():
    def p_value(seed):
        rng = np.random.default_rng(seed)
        data = {"y": rng.integers(5, size=600), "x": rng.normal(size=600), "rare": (np.arange(600) < 6) * 1}
        return fit("y ~ x + rare", data).proportional_odds_test().table["p_value"].iloc[-1]

    assert (np.array([p_value(seed) for seed in range(60)]) < 0.05).sum() <= 6
