import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import D, expected

from ordinate import InputError, fit, pool

R, ROW = expected("pool"), np.arange(150)
TABLES = [D[:150].assign(x=np.where(ROW % 3 == 0, np.sin(m * (ROW + 1)), D.x[:150])) for m in range(1, 9)]


def pooled(formula, **options):
    return pool(fit(formula, table, **options) for table in TABLES)


def test_coefficients_and_joint_tests_agree_with_mice():
    theirs = pd.DataFrame(R["coefficients"])
    assert_allclose(pooled("y ~ x + z").coefficients()[theirs.columns], theirs, rtol=2e-3, atol=1e-5)
    assert_allclose(
        pooled("y ~ x + z + k").wald_test(["x = 0", "z = 0"]).loc["joint"],
        R["joint"]["result"][:4],
        rtol=2e-3,
    )


def test_effects_follow_rubins_rules():
    result = pooled("y ~ x * b")
    for call in (
        lambda model: model.marginal_effects("x", "expected_rank"),
        lambda model: model.average_predictions({"x": 1}),
        lambda model: model.contrasts("b"),
    ):
        each = np.array([call(model)[["estimate", "std_error"]].T for model in result.models])
        total = (each[:, 1] ** 2).mean(0) + 9 / 8 * each[:, 0].var(0, ddof=1)
        assert_allclose(call(result)[["estimate", "std_error"]].T, [each[:, 0].mean(0), np.sqrt(total)])


@pytest.mark.parametrize("options", [{}, {"cluster": "g"}])
def test_copies_of_one_table_give_its_own_result(options):
    model = fit("y ~ x * b + z", D, **options)
    result = pool([model] * 5)
    assert_allclose(result.coefficients().iloc[:, :3], model.coefficients().iloc[:, :3])
    assert_allclose(result.term_tests()["p_value"], model.term_tests("wald")["p_value"], atol=0.01)


def test_models_whose_coefficients_differ_in_meaning_are_refused():
    with pytest.raises(InputError, match="other knots"):
        pooled("y ~ bs(x, df=4)")
    with pytest.raises(InputError, match="numbers of rows"):
        pool([fit("y ~ x", D), fit("y ~ x", D[1:])])
    with pytest.raises(InputError, match="differ in their formula"):
        pool([fit("y ~ x", D), fit("y ~ z", D)])
    assert len(pooled("y ~ bs(x, knots=[0], lower_bound=-5, upper_bound=5)").coefficients()) == 4
