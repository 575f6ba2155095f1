"""Metrics on a million labels, beside scikit-learn and SciPy."""

from functools import partial

import numpy as np
from scipy import stats
from sklearn.metrics import cohen_kappa_score
from timing import best_times

from ordinate import metrics

rng = np.random.default_rng(0)
print("| metric | labels | peer | speed-up |\n|---|---|---|---|")
for kind, levels in {
    "5 integers": np.arange(5),
    "100 floats": np.arange(100.0),
    "5 words": np.array(["none", "mild", "moderate", "severe", "extreme"], dtype=object),
}.items():
    true = rng.integers(len(levels), size=1_000_000)
    labels = levels[true], levels[np.clip(true + rng.integers(-1, 2, len(true)), 0, len(levels) - 1)]
    declared = levels if levels.dtype == object else None
    pairs = [
        (
            metrics.quadratic_kappa,
            "scikit-learn",
            partial(cohen_kappa_score, weights="quadratic", labels=declared),
        )
    ]
    if declared is None:
        pairs += [
            (metrics.spearman, "SciPy", stats.spearmanr),
            (metrics.kendall_tau, "SciPy", stats.kendalltau),
        ]
    for ours, peer_name, peer in pairs:
        times = best_times(
            {"ours": partial(ours, *labels, levels=declared), "peer": partial(peer, *labels)}, 3
        )
        speed_up = f"{times['peer'] / times['ours']:.1f}x ({times['ours'] * 1e3:.1f} ms)"
        print(f"| `{ours.__name__}` | {kind} | {peer_name} | {speed_up} |", flush=True)
