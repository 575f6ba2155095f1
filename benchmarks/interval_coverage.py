"""How often 95% intervals hold the truth, under each kind of error, in a seeded simulation."""

import numpy as np
import pandas as pd
from scipy import special

import ordinate

RUNS, ROWS, SLOPE, THRESHOLDS = 4_000, 1_500, 0.8, np.array([-1.0, 0.3, 1.5])


def draw(rng, x, noise=None):
    noise = rng.logistic(size=len(x)) if noise is None else noise
    return pd.DataFrame({"x": x, "y": np.searchsorted(THRESHOLDS, SLOPE * x + noise)})


def independent(rng):
    return draw(rng, rng.normal(size=ROWS)), {}


def counted(rng):
    data = draw(rng, rng.normal(size=ROWS).round())
    return data.value_counts().reset_index(), {"frequency_weights": "count"}


def surveyed(rng):
    """High levels are sampled more often, which would bias an unweighted fit."""
    data = draw(rng, rng.normal(size=3 * ROWS))
    chance = 0.15 + 0.1 * data.y + 0.1 * (data.x > 0) * (data.y > 1)
    return data.assign(w=1 / chance)[rng.random(len(data)) < chance], {"sampling_weights": "w"}


def clustered(rng):
    """Rows of a cluster share half the variance of x and of the noise, whose margin stays logistic."""
    group = np.arange(ROWS) // 5
    x, normal = ((rng.normal(size=ROWS // 5)[group] + rng.normal(size=ROWS)) / 2**0.5 for _ in range(2))
    return draw(rng, x, special.logit(special.ndtr(normal))).assign(group=group), {"cluster": "group"}


print("| errors | slope | first threshold | top level's probability at x = 1 |\n|---|---|---|---|")
for seed, design in enumerate([independent, counted, surveyed, clustered]):
    rng, hits = np.random.default_rng(seed), np.zeros(3)
    truths = SLOPE, THRESHOLDS[0], special.expit(SLOPE - THRESHOLDS[-1])
    for _ in range(RUNS):
        data, options = design(rng)
        model = ordinate.fit("y ~ x", data, **options)
        rows = (
            model.coefficients().iloc[0],
            model.threshold_table().iloc[0],
            model.predictions({"x": 1}).iloc[-1],
        )
        hits += [row.ci_low <= truth <= row.ci_high for row, truth in zip(rows, truths, strict=True)]
    print(f"| {design.__name__} | {' | '.join(f'{share:.1%}' for share in hits / RUNS)} |", flush=True)
