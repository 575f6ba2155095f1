"""One small model of each kind. `python tests/saved_models.py v3` adds a new format version's files to saved/."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from tables import survey, wine

import ordinate
from ordinate import Calibrated, Calibrator, ConformalIntervals

FOLDER = Path(__file__).parent / "saved"
X, y = wine[["temp", "contact", "bottle"]], wine["rating"]
NUMBERS = wine[["bottle", "judge"]]
FLAWED = wine.assign(
    top=(y == 5) & (wine.judge < 3), twice=2 * wine.bottle, temp=wine.temp.mask(wine.index == 70)
)
ODD = survey.rename(columns={"age": "age (years)", "ideology": "2nd"})
RICH = "party ~ bs(age, df=4) + cr(income, df=3) + poly(tv_news, 2) + C(education, contr.sum) + scale(ideology) + offset(log(age) / 9)"
MAKERS = {
    "formula": lambda: ordinate.fit(RICH, survey, nominal="~ vote", scale="~ ideology", cluster="age"),
    "mixed": lambda: ordinate.fit("rating ~ temp + (1 + contact | judge)", wine),
    "regression": lambda: ordinate.OrdinalRegression("probit").fit(X, y),
    "boosting": lambda: ordinate.OrdinalBoosting(n_estimators=5, early_stopping=False, random_state=0).fit(
        X, y
    ),
    "mlp": lambda: ordinate.OrdinalMLP(width=8, random_state=0).fit(X, y),
    "ensemble": lambda: ordinate.OrdinalEnsemble(random_state=0).fit(X, y),
    "frank-hall": lambda: ordinate.FrankHall(random_state=0).fit(X, y),
    **{
        f"calibrated-{method}": lambda method=method: Calibrated(
            ordinate.OrdinalRegression().fit(X, y), Calibrator(method), ConformalIntervals(0.8)
        ).fit(X, y)
        for method in ("temperature", "thresholds", "isotonic")
    },
    "regression-array": lambda: ordinate.OrdinalRegression(
        family="adjacent", alpha=0.1, l1_ratio=0.5, decode="mode"
    ).fit(NUMBERS.to_numpy(), y.to_numpy()),
    "regression-weighted": lambda: ordinate.OrdinalRegression(
        class_weight="balanced", thresholds="symmetric"
    ).fit(NUMBERS, y, np.arange(72) % 4, offset=wine["bottle"] / 9),
    "formula-flawed": lambda: ordinate.fit(
        "rating ~ temp + top + twice + bottle", FLAWED, levels=range(7), sampling_weights="judge"
    ),
    "formula-code": lambda: ordinate.fit(
        "party ~ scale(`age (years)`) + bs(`2nd`, df=4) + I((income > 9) + (tv_news > 2))", ODD
    ),
    "mixed-quadrature": lambda: ordinate.fit("rating ~ temp + (1 | judge)", wine, link="probit"),
    "calibrated-formula": lambda: Calibrated(
        ordinate.fit("rating ~ temp", wine, family="sequential"), conformal=ConformalIntervals(0.8)
    ).fit(wine, y),
    "kappa-cuts": lambda: ordinate.KappaCuts().fit(wine["bottle"], y),
}


def made(name):
    with warnings.catch_warnings(action="ignore", category=ordinate.OrdinateWarning):
        return MAKERS[name]()


def outputs(name, model):
    if name == "kappa-cuts":
        return model.predict(np.arange(9.0))
    rows = {
        "formula": survey,
        "formula-flawed": FLAWED,
        "formula-code": ODD,
        "mixed": wine.assign(judge=wine.judge + 8),
        "mixed-quadrature": wine,
        "regression-array": NUMBERS.to_numpy(),
        "regression-weighted": NUMBERS,
    }.get(name, X)[:10]
    parts = [
        model.predict_distribution(
            rows, **{"offset": np.ones(10)} if name == "regression-weighted" else {}
        ).pmf
    ]
    parts += model.predict_interval(rows) if name.startswith("calibrated") else []
    parts += [model.predictions(rows)["std_error"]] if name.startswith(("formula", "mixed")) else []
    parts += (
        [model.coefficients()["std_error"]] if name.startswith(("formula", "mixed", "regression")) else []
    )
    return np.concatenate([np.ravel(part) for part in parts])


def facts(model):
    """All else that a file must keep, as text."""
    names = ("formula", "target", "feature_names_in_", "temperature_", "kappa_", "coverage", "aic_")
    found = {name: str(getattr(model, name)) for name in names if hasattr(model, name)}
    found |= {
        name: str(getattr(model, name).to_dict()) for name in ("weights_", "scores_") if hasattr(model, name)
    }
    if hasattr(model, "summary"):
        found |= {name: model.summary().facts[name] for name in ("Levels", "Rows", "Fit", "Errors", "Solver")}
    if hasattr(model, "class_weight"):
        found |= {name: str(value) for name, value in model.get_params().items()}
    return found


if __name__ == "__main__":
    folder = FOLDER / sys.argv[1]
    folder.mkdir()
    models = {name: made(name) for name in sys.argv[2:] or MAKERS}
    for name, model in models.items():
        ordinate.save(model, folder / f"{name}.ord")
    (folder / "outputs.json").write_text(
        json.dumps({name: outputs(name, model).tolist() for name, model in models.items()})
    )
    (folder / "facts.json").write_text(
        json.dumps({name: facts(model) for name, model in models.items()}, indent=1)
    )
