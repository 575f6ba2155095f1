"""Ordinal regression: every model ends in a probability distribution over an ordered scale."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ordinate._version import __version__ as __version__

if TYPE_CHECKING:
    from ordinate import datasets, imbalance, metrics, targets
    from ordinate.calibration.calibrator import Calibrator
    from ordinate.calibration.conformal import ConformalIntervals
    from ordinate.calibration.cuts import KappaCuts
    from ordinate.core.distribution import OrdinalDistribution
    from ordinate.core.levels import Levels
    from ordinate.errors import InputError, LevelError, ModelFileError, OrdinateWarning, SeparationWarning
    from ordinate.inference.planning import power, sample_size
    from ordinate.io.reading import read_table
    from ordinate.io.saving.archive import load, save
    from ordinate.models.base import Model
    from ordinate.models.calibrated import Calibrated
    from ordinate.models.learners.ensemble import OrdinalEnsemble
    from ordinate.models.learners.estimators import OrdinalBoosting, OrdinalMLP
    from ordinate.models.learners.frank_hall import FrankHall
    from ordinate.models.learners.objective import OrdinalObjective
    from ordinate.models.linear.base import likelihood_ratio_test
    from ordinate.models.linear.formula_model import FormulaModel
    from ordinate.models.linear.from_formula import fit
    from ordinate.models.linear.mixed_model import MixedModel
    from ordinate.models.linear.paths import penalty_path
    from ordinate.models.linear.pooled import pool
    from ordinate.models.linear.regression import OrdinalRegression
    from ordinate.models.linear.results_table import results_table
    from ordinate.models.wrapped import as_model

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
    "OrdinalObjective",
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
    "penalty_path",
    "pool",
    "power",
    "read_table",
    "results_table",
    "sample_size",
    "save",
    "targets",
]

# Names load on first use, so each kind of user imports only the libraries that they need.
_NAMES = {
    "calibration.calibrator": "Calibrator",
    "calibration.conformal": "ConformalIntervals",
    "calibration.cuts": "KappaCuts",
    "core.distribution": "OrdinalDistribution",
    "core.levels": "Levels",
    "errors": "InputError LevelError ModelFileError OrdinateWarning SeparationWarning",
    "io.reading": "read_table",
    "io.saving.archive": "load save",
    "models.base": "Model",
    "models.calibrated": "Calibrated",
    "models.learners.ensemble": "OrdinalEnsemble",
    "models.learners.estimators": "OrdinalBoosting OrdinalMLP",
    "models.learners.frank_hall": "FrankHall",
    "models.learners.objective": "OrdinalObjective",
    "models.linear.base": "likelihood_ratio_test",
    "models.linear.formula_model": "FormulaModel",
    "models.linear.from_formula": "fit",
    "models.linear.mixed_model": "MixedModel",
    "models.linear.regression": "OrdinalRegression",
    "models.linear.paths": "penalty_path",
    "models.linear.pooled": "pool",
    "inference.planning": "power sample_size",
    "models.linear.results_table": "results_table",
    "models.wrapped": "as_model",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"ordinate.{_HOMES[name]}"), name)
        return globals()[name]
    if name in __all__ or name in ("nn", "plots"):
        return import_module(f"ordinate.{name}")
    raise AttributeError(f"module 'ordinate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
