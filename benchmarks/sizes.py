"""How often each 5% test rejects a true null, and its power. A 95% interval misses exactly as often.

python benchmarks/sizes.py [runs] [words in a cell's name]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import ordinate

FORMULA = "y ~ arm + x + kind"


def table(rng, effect, rows=None, groups=None, treated=None, levels=5, variance=0.0, spread=1.0):
    """`arm` is set for whole groups, `x` varies within and between them, and `kind` has three values."""
    sizes = np.ones(rows, int) if groups is None else (5 + 20 * rng.lognormal(0, 0.7, groups)).astype(int)
    group = np.arange(len(sizes)).repeat(sizes)
    arm = (group < (treated or len(sizes) // 2)).astype(int)
    x = rng.normal(size=len(group)) + 0.5 * rng.normal(size=len(sizes))[group]
    kind = rng.integers(3, size=len(group))
    latent = effect * (arm + x / 2 + kind / 2) + variance**0.5 * rng.normal(size=len(sizes))[group]
    latent += rng.logistic(size=len(group)) * spread**arm
    y = np.searchsorted(np.quantile(latent, np.arange(1, levels) / levels), latent)
    weight = rng.lognormal(0, 0.6, len(group))
    return pd.DataFrame(
        {"y": y, "arm": arm, "x": x, "kind": np.take(list("abc"), kind), "g": group, "w": weight}
    )


def p_values(model):
    coefficients = model.coefficients()["p_value"]
    return {
        "arm": coefficients["arm"],
        "x": coefficients["x"],
        "term": model.term_tests().loc["kind", "p_value"],
        "joint": model.wald_test(list(coefficients.index)).loc["joint", "p_value"],
        "effect": model.marginal_effects("arm", quantity="expected_rank")["p_value"].iloc[0],
    }


def one_run(seed, design, formula, options):
    warnings.simplefilter("ignore")

    def fitted(effect, **more):
        return ordinate.fit(formula, table(np.random.default_rng(seed), effect, **design, **more), **options)

    null, found = fitted(0), {}
    found["size"], found["power"] = p_values(null), p_values(fitted(1))
    if "|" not in formula:
        for kind, model in (("size", null), ("power", fitted(0, spread=2.7))):
            found[kind]["odds"] = model.proportional_odds_test().table["p_value"].iloc[-1]
    return {(test, kind): value for kind, tests in found.items() for test, value in tests.items()}


def cells():
    for rows, levels in ((40, 3), (40, 7), (120, 5), (120, 60), (400, 11)):
        yield f"{rows} rows, {levels} levels", {"rows": rows, "levels": levels}, FORMULA, {}
    for rows in (40, 120, 400):
        yield f"{rows} weighted rows", {"rows": rows}, FORMULA, {"sampling_weights": "w"}
    grouped = partial(dict, variance=0.5)
    for groups in (6, 10, 20, 50):
        yield f"{groups} clusters", grouped(groups=groups), FORMULA, {"cluster": "g"}
    yield "10 clusters, 60 levels", grouped(groups=10, levels=60), FORMULA, {"cluster": "g"}
    for treated in (1, 2, 3, 5):
        yield (
            f"{treated} treated clusters in 40",
            grouped(groups=40, treated=treated),
            FORMULA,
            {"cluster": "g"},
        )
    for groups in (10, 31):
        yield (
            f"{groups} sampling units",
            grouped(groups=groups),
            FORMULA,
            {"cluster": "g", "sampling_weights": "w"},
        )
    for groups in (4, 6, 10, 20):
        yield f"mixed, {groups} groups", grouped(groups=groups), f"{FORMULA} + (1 | g)", {}


if __name__ == "__main__":
    runs, wanted = int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:]
    tests = ["arm", "x", "term", "joint", "effect", "odds"]
    print(f"| size (power), % | {' | '.join(tests)} |\n|{'---|' * 7}")
    with Parallel(-1) as parallel:
        for name, *cell in cells():
            if wanted and not any(word in name for word in wanted):
                continue
            found = pd.DataFrame(parallel(delayed(one_run)(seed, *cell) for seed in range(runs)))
            # The size is among the runs that print a p-value; one that prints none has no power.
            shown = [
                f"{100 * (null < 0.05).sum() / null.count():.1f} ({100 * (found[test, 'power'] < 0.05).mean():.0f})"
                if (test, "size") in found and (null := found[test, "size"]).count() > runs / 10
                else "none"
                for test in tests
            ]
            print(f"| {name} | {' | '.join(shown)} |", flush=True)
