"""How often our 5% tests and 95% intervals err, beside R's on the same tables, where the method is R's.

python benchmarks/sizes_in_r.py [runs]    # with an Rscript on the path for each of R's packages
"""

import sys
import warnings

import numpy as np
import pandas as pd
from analysis_coverage import ROW, lognormal
from analysis_sizes import stratified
from r_peers import r_numbers
from sizes import FORMULA, misses, table

from ordinate import fit

MEAN = np.exp(0.5 + 0.125)
MODEL = "ordered(y) ~ arm + x + factor(kind)"
CASES = {
    "Tukey's contrasts, 40 rows": (
        lambda rng: table(rng, 0, 40),
        lambda data: fit(FORMULA, data).contrasts("kind")["p_value"].min() < 0.05,
        "d$kind <- factor(d$kind); min(summary(pairs(emmeans(clm(ordered(y) ~ arm + x + kind, data = d), ~kind, data = d)))$p.value) < 0.05",
        ("ordinal", "emmeans"),
    ),
    "a slope set for whole units, 15 strata of 2": (
        lambda rng: stratified(rng, 15, 2),
        lambda data: (
            fit(FORMULA, data, sampling_weights="w", cluster="g", strata="s").coefficients()["p_value"]["arm"]
            < 0.05
        ),
        f"m <- svyolr({MODEL}, svydesign(~g, strata = ~s, weights = ~w, data = d)); abs(coef(m)[1] / SE(m)[1]) > qt(0.975, 15)",
        ("survey",),
    ),
    "bias reduction, 40 rows of two levels": (
        lambda rng: table(rng, 0, 40, levels=2),
        lambda data: fit(FORMULA, data, bias_reduction=True).coefficients()["p_value"]["arm"] < 0.05,
        f"coef(summary(glm({MODEL}, binomial, d, method = brglmFit, type = 'AS_mean')))[2, 4] < 0.05",
        ("brglm2",),
    ),
    "a mean, 100 rows": (
        lambda rng: lognormal(rng, 100),
        lambda data: misses(fit("y ~ x + arm", data, link="probit").predictions(ROW, "mean").iloc[0], MEAN),
        "m <- orm(y ~ x + arm, d, family = 'probit'); X <- cbind(x = 0.5, arm = 1);"
        f"ends <- attr(Mean(m)(predict(m, data.frame(X)), X = X, conf.int = 0.95), 'limits'); ends$lower > {MEAN} | ends$upper < {MEAN}",
        ("rms",),
    ),
    "non-linearity by Wald's test, 100 rows": (
        lambda rng: lognormal(rng, 100),
        lambda data: (
            fit("y ~ rcs(x, 4) + arm", data, link="probit").term_tests("wald")["p_value"][
                "rcs(x, 4), non-linear"
            ]
            < 0.05
        ),
        "anova(orm(y ~ rcs(x, 4) + arm, d, family = 'probit'))[2, 'P'] < 0.05",
        ("rms",),
    ),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| errs, % | ordinate | R |\n|---|---|---|")
    for name, (make, ours, theirs, packages) in CASES.items():
        tables = [make(np.random.default_rng(seed)).assign(run=seed) for seed in range(runs)]
        stacked = pd.concat(tables).replace({"kind": {"a": 0, "b": 1, "c": 2}})
        in_r = r_numbers(
            stacked, f"cat(sapply(split(d, d$run), function(d) as.numeric({{ {theirs} }})))", packages
        )
        rates = np.nanmean(list(map(ours, tables))), np.nan if in_r is None else np.nanmean(in_r)
        print(f"| {name} | {100 * rates[0]:.1f} | {100 * rates[1]:.1f} |", flush=True)
