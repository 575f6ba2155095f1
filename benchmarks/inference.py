"""Richer fits beside R's clm, and tests and effects in units of one fit, at 100,000 rows."""

from functools import partial

import numpy as np
from linear import as_frame, seconds, simulate
from r_peers import r_seconds

from ordinate import fit

LEVELS = 5
frame = as_frame(*simulate(100_000, 20, LEVELS))
terms = " + ".join(frame.columns[2:-1])
cases = {"nominal": f"y ~ {terms}", "scale": f"y ~ x0 + x1 + {terms}"}
in_r = r_seconds(
    frame, {key: f"vcov(clm({formula}, {key} = ~ x0 + x1, data = d))" for key, formula in cases.items()}
)
print("| task | time | compared |\n|---|---|---|")
for option, formula in cases.items():
    ours = seconds(lambda f=formula, o=option: fit(f, frame, **{o: "~ x0 + x1"}).coefficients(), 5)
    print(f"| fit with two `{option}` terms | {ours * 1e3:.0f} ms | {in_r[option] / ours:.0f}x `clm` |")

frame["group"] = np.random.default_rng(1).choice(list("abcde"), len(frame))
for name, formula in {
    "20 numbers": "y ~ . - group",
    "with a spline and an interaction": f"y ~ bs(x0, df=5) + x1 * group + {terms}",
}.items():
    model, one_fit = fit(formula, frame), seconds(partial(fit, formula, frame), 5)
    for task, call in {
        "Brant test": model.proportional_odds_test,
        "all marginal effects": model.marginal_effects,
    }.items():
        ours = seconds(call, 5)
        print(f"| {task}, {name} | {ours * 1e3:.0f} ms | {ours / one_fit:.1f} fits |")
