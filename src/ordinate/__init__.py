"""Ordinal regression: every model ends in a probability distribution over an ordered scale."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ordinate import datasets, imbalance, metrics, targets
    from ordinate.calibrated import Calibrated
    from ordinate.calibration import Calibrator
    from ordinate.conformal import ConformalIntervals
    from ordinate.decisions import KappaCuts
    from ordinate.distribution import OrdinalDistribution
    from ordinate.errors import InputError, LevelError, ModelFileError, OrdinateWarning, SeparationWarning
    from ordinate.formula import fit
    from ordinate.learners.estimators import OrdinalBoosting, OrdinalEnsemble, OrdinalMLP
    from ordinate.learners.frank_hall import FrankHall
    from ordinate.levels import Levels
    from ordinate.linear.base import likelihood_ratio_test
    from ordinate.linear.estimator import OrdinalRegression
    from ordinate.linear.model import FormulaModel
    from ordinate.mixed.model import MixedModel
    from ordinate.model import Model
    from ordinate.reading import read_table
    from ordinate.saving.archive import load, save
    from ordinate.wrapped import as_model

__version__ = "0.1.0"

__all__ = [
    "Calibrated",
    "Calibrator",
    "ConformalIntervals",
    "FormulaModel",
    "FrankHall",
    "InputError",
    "KappaCuts",
    "LevelError",
    "Levels",
    "MixedModel",
    "Model",
    "ModelFileError",
    "OrdinalBoosting",
    "OrdinalDistribution",
    "OrdinalEnsemble",
    "OrdinalMLP",
    "OrdinalRegression",
    "OrdinateWarning",
    "SeparationWarning",
    "as_model",
    "datasets",
    "fit",
    "imbalance",
    "likelihood_ratio_test",
    "load",
    "metrics",
    "read_table",
    "save",
    "targets",
]

# Names load on first use, so each kind of user imports only the libraries that they need.
_HOME_MODULES = {
    "Model": "model",
    "as_model": "wrapped",
    "ModelFileError": "errors",
    "read_table": "reading",
    "load": "saving.archive",
    "save": "saving.archive",
    "MixedModel": "mixed.model",
    "Calibrated": "calibrated",
    "KappaCuts": "decisions",
    "ConformalIntervals": "conformal",
    "Calibrator": "calibration",
    "FrankHall": "learners.frank_hall",
    "OrdinalEnsemble": "learners.estimators",
    "OrdinalMLP": "learners.estimators",
    "OrdinalBoosting": "learners.estimators",
    "InputError": "errors",
    "LevelError": "errors",
    "Levels": "levels",
    "FormulaModel": "linear.model",
    "OrdinalRegression": "linear.estimator",
    "SeparationWarning": "errors",
    "fit": "formula",
    "likelihood_ratio_test": "linear.base",
    "OrdinalDistribution": "distribution",
    "OrdinateWarning": "errors",
}


def __getattr__(name: str) -> Any:
    if name in _HOME_MODULES:
        globals()[name] = getattr(import_module(f"ordinate.{_HOME_MODULES[name]}"), name)
        return globals()[name]
    if name in __all__ or name in ("nn", "plots"):
        return import_module(f"ordinate.{name}")
    raise AttributeError(f"module 'ordinate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
