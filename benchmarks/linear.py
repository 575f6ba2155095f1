"""The linear fit with standard errors, beside R, edi-kernels and skordinal; then its variants beside itself.

pip install skordinal; pip install edi-kernels    # the second, where it has a build
python benchmarks/linear.py [peers] [variants]    # with Rscript, ordinal and rms on the path
"""

import sys
import time
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from r_peers import r_seconds
from scipy import sparse
from timing import best_times, peak_bytes

import ordinate
from ordinate import OrdinalRegression

SHAPES = [
    (1_000, 10, 5),
    (100_000, 20, 5),
    (1_000_000, 50, 5),
    (20_000, 20, 2_000),
    (150_000, 15, 6),
    (900_000, 30, 4),
    (30_000, 12, 3_000),
]


def simulate(rows, columns, levels, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    latent = X @ rng.normal(size=columns) * 1.5 / columns**0.5 + rng.logistic(size=rows)
    return X, np.searchsorted(np.quantile(latent, np.arange(1, levels) / levels), latent)


def as_frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def fit(X, y, **options):
    return OrdinalRegression(**options).fit(X, y).coefficients()


def seconds(call, rounds):
    # BLAS's idle threads spin for a moment, and would slow whoever runs next.
    time.sleep(0.3)
    return best_times({"call": call}, rounds)["call"]


def peers():
    from skordinal.classifiers import POM

    print(
        "| rows x columns, levels | ordinate | fastest R | edi-kernels | skordinal | one X'X | extra memory over X |"
    )
    print("|---|---|---|---|---|---|---|")
    for rows, columns, levels in SHAPES:
        X, y = simulate(rows, columns, levels)
        rounds = 1 if rows > 100_000 else 5
        ours = seconds(partial(fit, X, y), 9)
        calls = {"orm": "vcov(orm(y ~ ., d))", "lrm": "vcov(lrm(y ~ ., d))"}
        others = [np.nan, np.nan]
        if levels < 100:
            calls["clm"] = "vcov(clm(y ~ ., data = d))"
            others[1] = seconds(partial(POM().fit, X, y), 5)
        if levels < 100 and find_spec("edi_kernels"):
            from edi_kernels import fast_ordinal_regression

            edi = partial(
                fast_ordinal_regression, np.asfortranarray(X), y + 1.0, optimization_alg="newton_raphson"
            )
            others[0] = seconds(edi, rounds)
        others.insert(0, min(r_seconds(as_frame(X, y), calls, repeats=rounds).values()))
        cells = ["not run" if np.isnan(other) else f"{other / ours:.1f}x" for other in others]
        cells += [
            f"{seconds(partial(np.dot, X.T, X), 3) / ours:.2f}x",
            f"{peak_bytes(partial(fit, X, y)) / X.nbytes:.2f}",
        ]
        print(f"| {rows:,} x {columns}, {levels:,} | {ours * 1e3:.1f} ms | {' | '.join(cells)} |", flush=True)


def variants():
    table = {}
    for rows, columns, levels in SHAPES[:3]:
        X, y = simulate(rows, columns, levels, seed=1)
        frame, model = as_frame(X, y), OrdinalRegression().fit(X, y)
        calls = {
            link: partial(fit, X, y, link=link)
            for link in ("logit", "probit", "cloglog", "loglog", "cauchit")
        }
        for link in ("logit", "probit", "cauchit"):
            calls[f"sequential {link}"] = partial(fit, X, y, family="sequential", link=link)
        calls |= {
            "adjacent": partial(fit, X, y, family="adjacent"),
            "ridge": partial(fit, X, y, alpha=0.01),
            "lasso": partial(fit, X, y, alpha=0.01, l1_ratio=1),
            "float32": partial(fit, X.astype(np.float32), y),
            "column-major": partial(fit, np.asfortranarray(X), y),
            "sparse, 10% stored": partial(fit, sparse.csr_array(X * (abs(X) > 1.645)), y),
            "sorted rows": partial(fit, X[np.argsort(y)], np.sort(y)),
            "pandas frame": partial(fit, frame.drop(columns="y"), y),
            "formula": lambda frame=frame: ordinate.fit("y ~ .", frame).coefficients(),
            "`predict`": partial(model.predict, X),
            "`predict_proba`": partial(model.predict_proba, X),
        }
        times = pd.Series(best_times(calls, 3 if rows > 100_000 else 7))
        table[f"{rows:,} x {columns}"] = times / times["logit"]
    print(f"| time over the logit fit's | {' | '.join(table)} |\n|---|---|---|---|")
    for name, *ratios in pd.DataFrame(table).iloc[1:].itertuples():
        print(f"| {name} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["peers", "variants"]:
        {"peers": peers, "variants": variants}[part]()
