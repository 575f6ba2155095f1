"""How often the 5% tests of contrasts, designs, pooling, trials and bias reduction reject a true null.

python benchmarks/analysis_sizes.py [runs]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sizes import FORMULA, table

import ordinate


def tests_of(model):
    found = {
        "arm": model.coefficients().loc["arm", "p_value"],
        "term": model.term_tests().loc["kind", "p_value"],
        "Tukey": model.contrasts("kind")["p_value"].min(),
        "Dunnett": model.contrasts("kind", control="a")["p_value"].min(),
    }
    if hasattr(model, "win_probability"):
        found["plain win"], found["adjusted win"] = model.win_probability("arm")["p_value"]
    return found


def stratified(rng, strata, units):
    """`arm` is set for whole units, at random."""
    data = table(rng, 0, groups=strata * units, variance=0.5)
    arm = rng.permutation(np.arange(strata * units) % 2)
    return data.assign(s=data.g // units, arm=arm[data.g])


def in_strata(rng, strata, units):
    return ordinate.fit(
        FORMULA, stratified(rng, strata, units), sampling_weights="w", cluster="g", strata="s"
    )


def by_replicates(rng, strata, units):
    data = stratified(rng, strata, units)
    factors = {
        f"r{g}": (data.g != g) * np.where(data.s == g // units, units / (units - 1), 1)
        for g in range(strata * units)
    }
    weights = pd.DataFrame(factors).mul(data.w, axis=0)
    return ordinate.fit(FORMULA, data.join(weights), sampling_weights="w", replicate_weights=list(weights))


def imputed(rng):
    """A third of `arm` is missing at random, and is drawn from a bootstrap of the rows with the same outcome."""
    data, is_absent = table(rng, 0, 120, levels=3), rng.random(120) < 1 / 3

    def completed():
        arm = data.arm.to_numpy().copy()
        for level in range(3):
            donors, needed = (arm[~is_absent & (data.y == level)], is_absent & (data.y == level))
            arm[needed] = rng.choice(rng.choice(donors, len(donors)), needed.sum())
        return data.assign(arm=arm)

    return ordinate.pool(ordinate.fit(FORMULA, completed()) for _ in range(10))


CELLS = {
    "40 rows": lambda rng: ordinate.fit(FORMULA, table(rng, 0, 40)),
    "40 rows, bias reduction": lambda rng: ordinate.fit(FORMULA, table(rng, 0, 40), bias_reduction=True),
    "10 clusters": lambda rng: ordinate.fit(FORMULA, table(rng, 0, groups=10, variance=0.5), cluster="g"),
    "15 strata of 2 units": lambda rng: in_strata(rng, 15, 2),
    "4 strata of 3 units": lambda rng: in_strata(rng, 4, 3),
    "8 strata of 2 units, jackknife weights": lambda rng: by_replicates(rng, 8, 2),
    "120 rows, 10 imputations": imputed,
}


def one_run(name, seed):
    warnings.simplefilter("ignore")
    return tests_of(CELLS[name](np.random.default_rng(seed)))


if __name__ == "__main__":
    runs, names = (
        int(sys.argv[1]) if sys.argv[1:] else 1000,
        ["arm", "term", "Tukey", "Dunnett", "plain win", "adjusted win"],
    )
    print(f"| size, % | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    with Parallel(-1) as parallel:
        for name in CELLS:
            found = pd.DataFrame(parallel(delayed(one_run)(name, seed) for seed in range(runs)))
            sizes = (100 * (found < 0.05).sum() / found.count()).map("{:.1f}".format)
            print(f"| {name} | {' | '.join(sizes.reindex(names, fill_value=''))} |", flush=True)
