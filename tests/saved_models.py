"""One small model of each kind. Run this file once for each new format version, to add its files to saved/."""

import json
from pathlib import Path

import numpy as np
from tables import survey, wine

import ordinate
from ordinate import Calibrated, Calibrator, ConformalIntervals, saving

FOLDER = Path(__file__).parent / "saved"
X, y = wine[["temp", "contact", "bottle"]], wine["rating"]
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
    "kappa-cuts": lambda: ordinate.KappaCuts().fit(wine["bottle"], y),
}


def outputs(name, model):
    if name == "kappa-cuts":
        return model.predict(np.arange(9.0))
    rows = {"formula": survey, "mixed": wine.assign(judge=wine.judge + 8)}.get(name, X).iloc[:10]
    parts = [model.predict_distribution(rows).pmf]
    parts += model.predict_interval(rows) if hasattr(model, "predict_interval") else []
    parts += [model.predictions(rows)["std_error"]] if hasattr(model, "predictions") else []
    parts += [model.coefficients()["std_error"]] if hasattr(model, "coefficients") else []
    return np.concatenate([np.ravel(part) for part in parts])


if __name__ == "__main__":
    folder = FOLDER / f"v{saving.FORMAT_VERSION}"
    folder.mkdir()
    models = {name: make() for name, make in MAKERS.items()}
    for name, model in models.items():
        ordinate.save(model, folder / f"{name}.ord")
    (folder / "outputs.json").write_text(
        json.dumps({name: outputs(name, model).tolist() for name, model in models.items()})
    )
