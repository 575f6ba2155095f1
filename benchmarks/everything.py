"""Every public feature, through each interface: small, at a base size, and at ten times the rows, columns and levels.

python benchmarks/everything.py [WORD ...]    # only the features whose names hold a word

Each cell is the time and the peak memory that Python and NumPy held.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cached_property, partial

import dask.dataframe
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from timing import best_times, peak_bytes

import ordinate
from ordinate import cli, fit, imbalance, metrics, nn, plots, targets

SHAPES = {
    "small": (300, 3, 3),
    "base": (7_000, 7, 4),
    "10x rows": (70_000, 7, 4),
    "10x columns": (7_000, 70, 4),
    "10x levels": (7_000, 7, 40),
}


class Case:
    """Skewed, correlated columns with a nonlinear signal, unlike the data that the solvers were tuned on."""

    def __init__(self, rows, columns, levels):
        rng = np.random.default_rng(rows + columns + levels)
        self.X = rng.gamma(3, size=(rows, columns)) + rng.normal(size=(rows, 1))
        latent = self.X[:, :3] @ [0.5, -0.3, 0.2] + np.sin(self.X[:, 0]) + rng.gumbel(size=rows)
        self.y = np.searchsorted(np.quantile(latent, (np.arange(1, levels) / levels) ** 0.8), latent)
        self.features = pd.DataFrame(self.X).add_prefix("x").assign(kind=rng.choice(list("abcd"), rows))
        self.frame = self.features.assign(y=self.y)
        self.grouped = self.frame.assign(a=rng.integers(rows // 8, size=rows), b=rng.integers(20, size=rows))
        self.levels, self.ranks = levels, torch.tensor(self.y)
        self.frame.to_csv("data.csv", index=False)
        self.frame.to_parquet("data.parquet")
        self.model, self.estimator = (
            fit("y ~ .", self.frame),
            ordinate.OrdinalRegression().fit(self.X, self.y),
        )
        self.dist = self.model.predict_distribution(self.frame)
        ordinate.save(self.model, "model.ord")

    @cached_property
    def ensemble(self):
        return ordinate.OrdinalEnsemble(random_state=0).fit(self.features, self.y)

    @cached_property
    def boosting(self):
        return ordinate.OrdinalBoosting(random_state=0).fit(self.features, self.y)

    def step(self, loss_fn, head=nn.CORALHead):
        head, inputs = head(self.X.shape[1], self.levels), torch.tensor(self.X, dtype=torch.float32)
        return lambda: loss_fn(head(inputs), self.ranks).backward()


def command(text):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert not cli.main(text.split())


def drawn(plot, *arguments):
    plot(*arguments, ax=Figure().subplots()).figure.draw_without_rendering()


# Each takes a case, and gives the call to time.
FEATURES = {
    "torch: CORAL step": lambda c: c.step(nn.CumulativeLinkLoss()),
    "torch: CORN step": lambda c: c.step(nn.CORNLoss(), nn.CORNHead),
    "torch: logit likelihood step": lambda c: c.step(nn.OrdinalNLLLoss()),
    "torch: probit likelihood step": lambda c: c.step(nn.OrdinalNLLLoss(link="probit")),
    "torch: adjacent likelihood step": lambda c: c.step(nn.OrdinalNLLLoss("adjacent"), nn.CORNHead),
    "torch: ranked probability step": lambda c: c.step(nn.RankedProbabilityLoss()),
    "torch: cross-entropy step": lambda c: c.step(nn.OrdinalCrossEntropyLoss(), torch.nn.Linear),
    "torch: OrdinalHead step": lambda c: c.step(nn.OrdinalCrossEntropyLoss(), nn.OrdinalHead),
    "targets: smooth": lambda c: partial(targets.smooth, c.y, range(c.levels)),
    "imbalance: correct_prior": lambda c: partial(imbalance.correct_prior, c.dist, np.arange(c.levels) + 1),
    **{
        f"metrics: {name}": lambda c, name=name: partial(getattr(metrics, name), c.y, c.dist)
        for name in ("quadratic_kappa", "ranked_probability_score", "concordance", "calibration_error")
    },
    **{
        f"Calibrator: {method}": lambda c, method=method: (
            lambda: ordinate.Calibrator(method).fit(c.dist, c.y).transform(c.dist)
        )
        for method in ("temperature", "thresholds", "isotonic")
    },
    "ConformalIntervals": lambda c: lambda: ordinate.ConformalIntervals().fit(c.dist, c.y).predict(c.dist),
    "KappaCuts": lambda c: partial(ordinate.KappaCuts().fit, c.dist, c.y),
    "OrdinalRegression: fit": lambda c: partial(ordinate.OrdinalRegression().fit, c.X, c.y),
    "OrdinalRegression: predict_proba": lambda c: partial(c.estimator.predict_proba, c.X),
    "OrdinalRegression: predict, one row": lambda c: partial(c.estimator.predict, c.X[:1]),
    "OrdinalRegression: predict_proba, one row": lambda c: partial(c.estimator.predict_proba, c.X[:1]),
    **{
        f"{name}: fit": lambda c, name=name: partial(
            getattr(ordinate, name)(random_state=0).fit, c.features, c.y
        )
        for name in ("OrdinalBoosting", "OrdinalMLP", "FrankHall", "OrdinalEnsemble")
    },
    "OrdinalBoosting: contributions, 300 rows": lambda c: partial(c.boosting.contributions, c.features[:300]),
    "OrdinalEnsemble: predict": lambda c: partial(c.ensemble.predict, c.features),
    "OrdinalEnsemble: predict, one row": lambda c: partial(c.ensemble.predict, c.features[:1]),
    "OrdinalEnsemble: save, load": lambda c: (
        lambda model=c.ensemble: (ordinate.save(model, "e.ord"), ordinate.load("e.ord"))
    ),
    "formula: fit, summary": lambda c: lambda: str(fit("y ~ .", c.frame).summary()),
    "formula: spline, interaction": lambda c: partial(fit, "y ~ . - x0 + bs(x0, df=5) + x1:kind", c.frame),
    "formula: sequential": lambda c: partial(fit, "y ~ .", c.frame, family="sequential"),
    "formula: adjacent": lambda c: partial(fit, "y ~ .", c.frame, family="adjacent"),
    "formula: nominal, scale": lambda c: partial(fit, "y ~ .", c.frame, nominal="~ x1", scale="~ x2"),
    "formula: cluster": lambda c: partial(fit, "y ~ . - b", c.grouped, cluster="a"),
    "formula: random intercept": lambda c: partial(fit, "y ~ . - b + (1 | a)", c.grouped),
    "formula: crossed": lambda c: partial(fit, "y ~ . + (1 | a) + (1 | b)", c.grouped),
    "formula: Dask, on threads": lambda c: partial(fit, "y ~ .", dask.dataframe.from_pandas(c.frame, 4)),
    "formula: predict, one row": lambda c: partial(c.model.predict, c.frame[:1]),
    "formula: predictions": lambda c: partial(c.model.predictions, c.frame),
    **{
        f"formula: {name}": lambda c, name=name: getattr(c.model, name)
        for name in (
            "term_tests",
            "proportional_odds_test",
            "profile_intervals",
            "marginal_effects",
            "residuals",
        )
    },
    "plots: probabilities": lambda c: partial(
        drawn, partial(plots.probabilities, quantity="expected_rank"), c.model, "x0"
    ),
    "plots: forest": lambda c: partial(drawn, plots.forest, c.model),
    "read_table: CSV": lambda c: partial(ordinate.read_table, "data.csv"),
    "read_table: Parquet": lambda c: partial(ordinate.read_table, "data.parquet"),
    **{
        f"command: {name}": lambda c, text=text: partial(command, text)
        for name, text in {
            "fit": "fit data.csv --target y",
            "fit --report": "fit data.csv --target y --report report.html",
            "predict": "predict model.ord data.csv -o out.csv",
            "evaluate": "evaluate model.ord data.csv",
            "compare, linear": "compare data.csv --target y --models linear",
        }.items()
    },
}


def measure(call):
    start, peak = time.perf_counter(), peak_bytes(call)
    rounds = 5 if time.perf_counter() - start < 0.1 else 1
    milliseconds = best_times({"call": call}, rounds, seconds=0.005)["call"] * 1e3
    return f"{float(f'{milliseconds:.2g}'):,g} ms, {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ordinate.OrdinateWarning)
    chosen = [name for name in FEATURES if not sys.argv[1:] or any(word in name for word in sys.argv[1:])]
    table = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for title, shape in SHAPES.items():
            case = Case(*shape)
            table[title] = [measure(FEATURES[name](case)) for name in chosen]
    print(f"| feature | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    for name, *cells in zip(chosen, *table.values(), strict=True):
        print(f"| {name} | {' | '.join(cells)} |")
    print("\n| statement | seconds, with Python's start |\n|---|---|")
    for code in (
        "import ordinate",
        "from ordinate import fit",
        "from ordinate import OrdinalRegression",
        "import torch",
        "import ordinate.nn",
    ):
        print(
            f"| `{code}` | {best_times({'run': partial(subprocess.check_call, [sys.executable, '-c', code])}, 3)['run']:.2f} |"
        )
