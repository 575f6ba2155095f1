"""How often the 95% intervals of means, quantiles, contrasts, ranges and richer mixed models miss the truth.

python benchmarks/analysis_coverage.py [runs] [words in a cell's name]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special, stats
from sizes import FORMULA, misses, table

import ordinate

ROW = {"x": 0.5, "arm": 1}


def lognormal(rng, rows, groups=None):
    """It follows the probit link. `arm` is set for whole groups."""
    group = np.arange(rows) % (groups or rows)
    data = pd.DataFrame(
        {"x": rng.normal(size=rows), "arm": group % 2, "g": group, "w": rng.lognormal(0, 0.5, rows)}
    )
    noise = 0.2**0.5 * rng.normal(size=rows)[group] + 0.8**0.5 * rng.normal(size=rows)
    return data.assign(y=np.exp((data.x + data.arm / 2 + noise) / 2).round(3))


def amounts(rng, rows, groups=None, **options):
    model = ordinate.fit("y ~ x + arm", data := lognormal(rng, rows, groups), link="probit", **options)
    truth, arms = stats.lognorm(0.5, scale=np.exp(0.5)), np.exp(0.25) - 1
    asked = {"mean": ("mean", truth.mean()), "median": ("median", truth.median())}
    asked |= {
        "90th centile": ({"quantile": 0.9}, truth.ppf(0.9)),
        "exceedance": ({"exceedance": 2}, truth.sf(2)),
    }
    found = {
        name: misses(model.predictions(ROW, quantity).iloc[0], value)
        for name, (quantity, value) in asked.items()
    }
    for name, value in (("mean", arms * np.exp(0.125)), ("median", arms)):
        found[f"{name}s' contrast"] = misses(model.contrasts("arm", {"x": 0}, scale=name).iloc[0], value)
    curved = ordinate.fit("y ~ rcs(x, 4) + arm", data, link="probit", **options)
    return found | {"non-linearity": curved.term_tests()["p_value"]["rcs(x, 4), non-linear"] < 0.05}


def ranges(rng, rows, kind):
    x = rng.normal(size=rows)
    y = x + rng.logistic(size=rows)
    if kind == "limits":
        limit = rng.choice([-1, 0], rows)
        low, high = np.where(y > limit, y, -np.inf), np.maximum(y, limit)
    else:
        # Each row groups the levels in its own random way, so that a range says nothing more than it seems to.
        width, start = rng.integers(1 + (kind == "visits"), 4, rows), rng.integers(6, size=rows)
        low = (np.floor(y).clip(-3, 3) + start) // width * width - start
        high = low + width - 1
    model = ordinate.fit("interval(low, high) ~ x", {"x": x, "low": low, "high": high})
    return {
        "slope": misses(model.coefficients().iloc[0], 1),
        "profile": misses(model.profile_intervals().iloc[0], 1),
    }


def mixed(rng, groups, visits):
    data = table(rng, 1, groups=groups, variance=1, levels=4).groupby("g").head(visits)
    plain = ordinate.fit("y ~ arm + x + kind + (1 | g)", data)
    model = ordinate.fit("y ~ x + kind + (1 | g)", data, nominal="~ arm", scale="~ x")
    wald, profile = model.coefficients(), model.profile_intervals(["x", "scale: x", "g"])
    odds = plain.proportional_odds_test().table["p_value"].iloc[-1]
    return {
        "slope": misses(wald.loc["x"], 0.5),
        "nominal": misses(wald.iloc[1], 1),
        "scale": misses(wald.loc["scale: x"], 0),
        "profile": misses(profile.iloc[0], 0.5),
        "scale's profile": misses(profile.iloc[1], 0),
        "SD's profile": misses(profile.iloc[2], 1),
        "odds test": np.nan if np.isnan(odds) else odds < 0.05,
    }


def comparisons(rng, rows, **options):
    model = ordinate.fit(FORMULA, data := table(rng, 1, rows), **options)
    edges = np.r_[-np.inf, special.logit(np.arange(1, 5) / 5), np.inf]
    rest = (data.x / 2 + data.kind.map({"a": 0, "b": 0.5, "c": 1}) - 1).to_numpy()[:, None]
    weight = data.w if "sampling_weights" in options else None
    control, treated = (np.average(np.diff(special.expit(edges - rest - arm)), 0, weight) for arm in (0, 1))
    return {
        "slope": misses(model.coefficients().loc["x"], 0.5),
        "Tukey": misses(model.contrasts("kind"), np.array([0.5, 1, 0.5])).max(),
        "adjusted win": misses(
            model.win_probability("arm").iloc[1], treated @ (control.cumsum() - control / 2)
        ),
    }


TABLES = [
    {
        "100 rows": partial(amounts, rows=100),
        "1,000 rows": partial(amounts, rows=1000),
        "300 weighted rows": partial(amounts, rows=300, sampling_weights="w"),
        "600 rows in 20 clusters": partial(amounts, rows=600, groups=20, cluster="g"),
    },
    {
        "200 rows, two limits of detection": partial(ranges, rows=200, kind="limits"),
        "200 rows, two thirds ranges": partial(ranges, rows=200, kind="some"),
        "200 rows, all ranges": partial(ranges, rows=200, kind="visits"),
        "60 rows": partial(comparisons, rows=60),
        "60 rows, bias reduction": partial(comparisons, rows=60, bias_reduction=True),
        "200 weighted rows": partial(comparisons, rows=200, sampling_weights="w"),
    },
    {
        "10 groups of up to 30": partial(mixed, groups=10, visits=30),
        "100 groups of 4": partial(mixed, groups=100, visits=4),
    },
]


def one_run(cell, seed):
    warnings.simplefilter("ignore")
    try:
        return cell(np.random.default_rng(seed))
    except ordinate.InputError:
        # A nominal group may lack a middle level.
        return {}


if __name__ == "__main__":
    runs, words = int(sys.argv[1]) if sys.argv[1:] else 1000, " ".join(sys.argv[2:])
    with Parallel(-1) as parallel:
        for cells in TABLES:
            found = {
                name: pd.DataFrame(
                    parallel(delayed(one_run)(cell, seed) for seed in range(runs)), dtype=float
                ).mean()
                for name, cell in cells.items()
                if words in name
            }
            rates = pd.DataFrame(found.values(), list(found)).map(
                lambda rate: f"{100 * rate:.1f}".replace("nan", "")
            )
            print(f"| misses, % | {' | '.join(rates)} |\n|{'---|' * (rates.shape[1] + 1)}")
            print(*(f"| {' | '.join(row)} |" for row in rates.itertuples()), "", sep="\n", flush=True)
