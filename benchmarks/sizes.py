"""How often each 5% test rejects a true null, its power, and how often each 95% interval misses.

python benchmarks/sizes.py [runs] [words in a cell's name]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import ordinate

FORMULA = "y ~ arm + x + kind"


def table(rng, effect, rows=None, groups=None, treated=None, levels=5, variance=0.0, spread=1.0, visits=None):
    """`arm` is set for whole groups, `x` varies within and between them, and `kind` has three values.

    With `visits`, each group has that many rows, and half of its variance is in its slope on `x`.
    """
    sizes = np.ones(rows, int) if groups is None else (5 + 20 * rng.lognormal(0, 0.7, groups)).astype(int)
    group = np.arange(len(sizes)).repeat(visits or sizes)
    arm = (group < (treated or len(sizes) // 2)).astype(int)
    x = rng.normal(size=len(group)) + 0.5 * rng.normal(size=len(sizes))[group]
    kind = rng.integers(3, size=len(group))
    shared = variance**0.5 * rng.normal(size=len(sizes))[group]
    latent = effect * (arm + x / 2 + kind / 2 - 1) + rng.logistic(size=len(group)) * spread**arm
    if visits:
        shared /= 2**0.5
        latent += (variance / 2) ** 0.5 * rng.normal(size=len(sizes))[group] * x
    latent += shared
    y = np.searchsorted(special.logit(np.arange(1, levels) / levels), latent)
    weight = rng.lognormal(0, 0.6, len(group))
    return pd.DataFrame(
        {
            "y": y,
            "arm": arm,
            "x": x,
            "kind": np.take(list("abc"), kind),
            "g": group,
            "w": weight,
            "shared": shared,
        }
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


def misses(row, truth):
    """NaN where no interval is given."""
    return np.where(np.isnan(row["ci_low"]), np.nan, (truth < row["ci_low"]) | (truth > row["ci_high"]))


def intervals(null, data, levels, variance):
    """At the cut above two thirds of the rows. Averaged over groups, its threshold moves towards 0."""
    cut, (nodes, weights) = round(levels * 2 / 3) - 1, np.polynomial.hermite_e.hermegauss(30)
    threshold = special.logit((cut + 1) / levels)
    above = np.average(special.expit(variance**0.5 * nodes - threshold), weights=weights)
    place = np.searchsorted(null.levels_, cut, "right") - 1
    predicted = null.predictions({"arm": 0, "x": 1, "kind": "a"}, "exceedance").iloc[place]
    is_mixed = hasattr(null, "group_effects")
    found = {
        "prediction": misses(predicted, above),
        "threshold": misses(
            null.threshold_table().iloc[place], threshold if is_mixed else -special.logit(above)
        ),
    }
    if is_mixed:
        intercepts = null.group_effects().query("term != 'x'")
        found["group"] = misses(intercepts, data.groupby("g")["shared"].first().to_numpy()).mean()
    return found


def one_run(seed, design, formula, options):
    warnings.simplefilter("ignore")

    def drawn(effect, **more):
        return table(np.random.default_rng(seed), effect, **design | more)

    null, real = (ordinate.fit(formula, drawn(effect), **options) for effect in (0, 1))
    found = {"size": p_values(null), "power": p_values(real)}
    found["miss"] = intervals(null, drawn(0), design.get("levels", 5), design.get("variance", 0))
    if "cluster" not in options:
        found["miss"]["slope"] = misses(real.coefficients().loc["x"], 0.5)
    if not options:
        for kind, model, effect in (("size", null, 0), ("power", real, 1)):
            smaller = ordinate.fit(formula.replace("arm + ", ""), drawn(effect))
            found[kind]["ratio"] = ordinate.likelihood_ratio_test(smaller, model)["p_value"].iloc[1]
        found["miss"]["profile"] = misses(real.profile_intervals("x").iloc[0], 0.5)
    if "|" in formula:
        for kind, data in (("size", drawn(0, variance=0)), ("power", drawn(0))):
            pair = (ordinate.fit(each, data) for each in (FORMULA, formula))
            found[kind]["variance"] = ordinate.likelihood_ratio_test(*pair)["p_value"].iloc[1]
    else:
        for kind, model in (
            ("size", null),
            ("power", ordinate.fit(formula, drawn(0, spread=2.7), **options)),
        ):
            found[kind]["odds"] = model.proportional_odds_test().table["p_value"].iloc[-1]
    return {(test, kind): float(value) for kind, tests in found.items() for test, value in tests.items()}


def summary(found, name):
    """A share is among the runs that print a p-value or an interval; one that prints none has no power."""
    if name not in found:
        return ""
    own = found[name]
    if own.iloc[:, 0].count() < len(own) / 10:
        return "none"
    if "miss" in own:
        return f"{100 * own['miss'].mean():.1f}"
    return f"{100 * (own['size'] < 0.05).sum() / own['size'].count():.1f} ({100 * (own['power'] < 0.05).mean():.0f})"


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
    yield (
        "random slopes, 50 groups of 4",
        {"groups": 50, "visits": 4, "variance": 3},
        f"{FORMULA} + (1 + x | g)",
        {},
    )


if __name__ == "__main__":
    runs, wanted = int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:]
    names = [
        "arm",
        "x",
        "term",
        "joint",
        "effect",
        "ratio",
        "variance",
        "odds",
        "slope",
        "profile",
        "threshold",
        "prediction",
        "group",
    ]
    print(f"| % | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    with Parallel(-1) as parallel:
        for name, *cell in cells():
            if not wanted or any(word in name for word in wanted):
                found = pd.DataFrame(parallel(delayed(one_run)(seed, *cell) for seed in range(runs)))
                found.columns = pd.MultiIndex.from_tuples(found.columns)
                print(f"| {name} | {' | '.join(summary(found, each) for each in names)} |", flush=True)
