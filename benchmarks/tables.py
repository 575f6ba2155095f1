"""The learners on twelve standard tables, against the best of seven peers on each.

python benchmarks/tables.py FOLDER [--models boosting mlp ensemble catboost ogboost realmlp]

FOLDER holds tables/*.csv.gz, with the columns `rank` and `fold`, and peer-scores.csv.
Peers are only timed, on one fold. They need: pip install catboost ogboost pytabkit
"""

import argparse
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

import ordinate
from ordinate import OrdinalDistribution, metrics

MODELS = {
    "boosting": lambda: ordinate.OrdinalBoosting(random_state=0),
    "mlp": lambda: ordinate.OrdinalMLP(random_state=0),
    "ensemble": lambda: ordinate.OrdinalEnsemble(random_state=0),
    "frank-hall": lambda: ordinate.FrankHall(random_state=0),
    "catboost": lambda: import_module("catboost").CatBoostClassifier(verbose=0, allow_writing_files=False),
    "ogboost": lambda: import_module("ogboost").GradientBoostingOrdinal(),
    "realmlp": lambda: import_module("pytabkit").RealMLP_TD_Classifier(
        val_metric_name="cross_entropy", use_ls=False
    ),
}
PEERS = ("catboost", "ogboost", "realmlp")


def score(make, table, folds):
    X, y, fold = (
        table.drop(columns=["rank", "fold"]).to_numpy(float),
        table["rank"].to_numpy(),
        table["fold"].to_numpy(),
    )
    pmf, start = np.zeros((len(y), y.max() + 1)), time.perf_counter()
    for held_out in range(folds):
        train = fold != held_out
        pmf[np.ix_(~train, np.unique(y[train]))] = make().fit(X[train], y[train]).predict_proba(X[~train])
    seconds, y, dist = time.perf_counter() - start, y[fold < folds], OrdinalDistribution(pmf[fold < folds])
    scores = (metrics.ranked_probability_score, metrics.mean_absolute_error, metrics.quadratic_kappa)
    return dict(
        zip(["rps", "mae", "kappa"], (metric(y, dist) for metric in scores), strict=True),
        seconds=seconds / folds,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    best = pd.read_csv(arguments.folder / "peer-scores.csv").groupby("table")["rps"].min()
    tables = {name: pd.read_csv(arguments.folder / "tables" / f"{name}.csv.gz") for name in best.index}
    ratios, lines = (
        {},
        [
            "| model | score | worst table | mean MAE | mean kappa | seconds a fold |",
            "|---|---|---|---|---|---|",
        ],
    )
    for model in arguments.models:
        # Imports are not part of the time.
        score(MODELS[model], tables["auto_ord"], 1)
        result = pd.DataFrame(
            {name: score(MODELS[model], table, 1 if model in PEERS else 3) for name, table in tables.items()}
        ).T
        cells = [""] * 4
        if model not in PEERS:
            ratios[model] = ratio = result["rps"] / best
            means = np.exp(np.log(ratio).mean()), ratio.max(), result["mae"].mean(), result["kappa"].mean()
            cells = [f"{mean:.3f}" for mean in means]
        lines.append(f"| {model} | {' | '.join(cells)} | {result['seconds'].sum():.1f} |")
    print(pd.DataFrame(ratios).round(3).to_string(), "", *lines, sep="\n")
