"""Whole analyses, from the frame to the table, beside R's at 100,000 rows.

python benchmarks/analyses.py [words in a name]    # with an Rscript on the path for each of R's packages
"""

import sys
from subprocess import TimeoutExpired

import numpy as np
from linear import as_frame, seconds, simulate
from r_peers import r_seconds

import ordinate
from ordinate import fit

ROWS, REPEATS, LIMIT = 100_000, 20, 90
rng = np.random.default_rng(1)
X, y = simulate(ROWS, 10, 5)
data = as_frame(X, y).assign(
    kind=rng.integers(4, size=ROWS),
    arm=rng.integers(2, size=ROWS),
    unit=np.arange(ROWS) % 200,
    stratum=np.arange(ROWS) % 50,
    person=np.arange(ROWS) // 10,
    weight=rng.lognormal(0, 0.5, ROWS),
    high=y > 2,
    amount=np.exp(X[:, 0] + rng.logistic(size=ROWS)).round(2),
)
limit = np.where(data.arm, 0.105, 0.305)
data["low"], data["top"] = np.where(data.amount < limit, -np.inf, data.amount), np.maximum(data.amount, limit)
data["score"] = np.digitize(
    X[:, 0] + rng.normal(size=ROWS)[data.person] + rng.logistic(size=ROWS), [-2, -1, 1, 2]
)
TERMS = " + ".join(f"x{place}" for place in range(10))


def wins():
    return fit(f"y ~ arm + {TERMS}", data).win_probability("arm")


def pooled():
    return ordinate.pool(
        fit(f"y ~ {TERMS}", data.assign(x1=np.roll(data.x1, m))) for m in range(5)
    ).coefficients()


CASES = {
    "contrasts": (
        lambda: fit(f"y ~ C(kind) * arm + {TERMS}", data).contrasts("kind", by="arm"),
        f"d$kind <- factor(d$kind); summary(pairs(emmeans(clm(y ~ kind * arm + {TERMS}, data = d), ~ kind | arm)))",
        ("ordinal", "emmeans"),
    ),
    "a survey design": (
        lambda: fit(
            f"y ~ {TERMS}", data, sampling_weights="weight", cluster="unit", strata="stratum"
        ).coefficients(),
        f"svyolr(y ~ {TERMS}, svydesign(~unit, strata = ~stratum, weights = ~weight, data = d))",
        ("survey",),
    ),
    "pooling five fits": (
        pooled,
        f"summary(pool(lapply(0:4, function(m) MASS::polr(y ~ {TERMS}, transform(d, x1 = sample(x1)), Hess = TRUE))))",
        ("mice",),
    ),
    "win probabilities": (
        wins,
        f"m <- orm(y ~ arm + {TERMS}, d); for (a in 0:1) colMeans(predict(m, transform(d, arm = a), type = 'fitted.ind'));"
        "wilcox.test(as.integer(y) ~ arm, d)",
        ("rms",),
    ),
    "a mixed model with a nominal term": (
        lambda: fit(
            "score ~ x0 + x1 + (1 | person)", data, nominal="~ arm", quadrature_points=1
        ).coefficients(),
        "clmm2(ordered(score) ~ x0 + x1, nominal = ~arm, random = factor(person), data = d, Hess = TRUE)",
        ("ordinal",),
    ),
    "means at 100 rows, with a spline": (
        lambda: fit(f"amount ~ rcs(x0, 4) + {TERMS[5:]}", data).predictions(data[:100], "mean"),
        f"m <- orm(amount ~ rcs(x0, 4) + {TERMS[5:]}, d);"
        "Mean(m)(predict(m, d[1:100, ]), X = predict(m, d[1:100, ], type = 'x'), conf.int = 0.95)",
        ("rms",),
    ),
    "two limits of detection": (
        lambda: fit(f"interval(low, top) ~ {TERMS}", data).coefficients(),
        f"vcov(orm(Ocens(low, top) ~ {TERMS}, d))",
        ("rms", "icenReg"),
    ),
    "bias reduction, two levels": (
        lambda: fit(f"high ~ {TERMS}", data, bias_reduction=True).coefficients(),
        f"summary(glm(high ~ {TERMS}, binomial, d, method = brglmFit, type = 'AS_mean'))",
        ("brglm2",),
    ),
    f"`validate({REPEATS})`": (
        lambda: fit(f"y ~ {TERMS}", data).validate(REPEATS),
        f"validate(lrm(y ~ {TERMS}, d, x = TRUE, y = TRUE), B = {REPEATS})",
        ("rms",),
    ),
}

if __name__ == "__main__":
    print("| analysis | ordinate | R takes | with |\n|---|---|---|---|")
    for name, (ours, call, packages) in CASES.items():
        if " ".join(sys.argv[1:]) in name:
            own = seconds(ours, 3)
            try:
                theirs = f"{r_seconds(data, {name: call}, repeats=1, packages=packages, limit=LIMIT)[name] / own:.0f}x"
            except TimeoutExpired:
                theirs = f"over {LIMIT / own:.0f}x: unfinished after {LIMIT} s"
            print(
                f"| {name} | {own * 1e3:,.0f} ms | {theirs.replace('nanx', 'not run')} | {', '.join(packages)} |",
                flush=True,
            )
