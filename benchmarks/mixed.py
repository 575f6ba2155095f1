"""Mixed models with standard errors, beside R's clmm; then the large cases.

python benchmarks/mixed.py    # with Rscript, ordinal, rms and lme4 on the path
"""

import io
import subprocess
import time
from functools import partial

import numpy as np
import pandas as pd
from linear import seconds
from r_peers import r_seconds
from timing import peak_bytes

from ordinate import fit


def from_r(package, name):
    script = f"data({name}, package = '{package}'); write.csv(data.matrix({name}), row.names = FALSE)"
    return pd.read_csv(io.StringIO(subprocess.check_output(["Rscript", "-e", script], text=True)))


def simulate(rows, **groups):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"x{i}": rng.normal(size=rows) for i in range(3)})
    latent = data.sum(axis=1) / 2 + rng.logistic(size=rows)
    for name, count in groups.items():
        data[name] = rng.integers(count, size=rows)
        latent += rng.normal(size=count)[data[name]] + 0.5 * data.x0 * rng.normal(size=count)[data[name]]
    return data.assign(y=np.digitize(latent, [-2, -0.5, 0.5, 2]))


def fit_fully(formula, data):
    model = fit(formula, data)
    assert model.converged_
    return model.coefficients()


soup = from_r("ordinal", "soup").rename(columns={"SURENESS": "y"})[["y", "PROD", "DAY", "RESP"]]
print("| model | ordinate | `clmm` takes |\n|---|---|---|")
for name, formula, data, points in [
    ("`soup`: 1,847 rows, 185 groups", "y ~ PROD + DAY + (1 | RESP)", soup, 10),
    (
        "crossed: 7,600 rows, 200 x 80",
        "y ~ x0 + x1 + x2 + (1 | a) + (1 | b)",
        simulate(7_600, a=200, b=80),
        1,
    ),
    ("correlated slopes: 3,000 rows, 300 groups", "y ~ x0 + x1 + (1 + x0 | a)", simulate(3_000, a=300), 1),
]:
    ours = seconds(partial(fit_fully, formula, data), 3)
    factors = "for (name in intersect(names(d), c('RESP', 'a', 'b'))) d[[name]] <- factor(d[[name]])"
    peer = r_seconds(data, {"clmm": f"vcov(clmm({formula}, d, nAGQ = {points}))"}, factors, repeats=1)["clmm"]
    print(f"| {name} | {ours * 1e3:.0f} ms | {peer / ours:.0f}x |", flush=True)

print("\n| model | seconds | peak memory |\n|---|---|---|")
for name, formula, data in [
    ("1,000,000 rows in 100,000 groups", "y ~ x0 + x1 + x2 + (1 | a)", simulate(1_000_000, a=100_000)),
    (
        "`InstEval`, 22 slopes",
        "y ~ service + C(studage) + C(lectage) + C(dept) + (1 | s) + (1 | d)",
        from_r("lme4", "InstEval"),
    ),
]:
    start = time.perf_counter()
    peak = peak_bytes(partial(fit_fully, formula, data))
    print(f"| {name} | {time.perf_counter() - start:.1f} | {peak / 1e6:.0f} MB |", flush=True)
