"""The objects that a model file may hold, and their fields. This table is the format: change it by a migration."""

from importlib import import_module
from typing import Any

import numpy as np

from ordinate import extras
from ordinate.errors import InputError, ModelFileError
from ordinate.saving.formulas import require_safe

_ESTIMATOR = "levels decode class_weight n_features_in_ feature_names_in_? _scale _target"
_LEARNER = f"{_ESTIMATOR} random_state verbose _encoder _member _observed"
_FORMULA = "formula target _weights _left_out _predictor _estimates"

# Name: its module, and its attributes. One marked ? may be absent. In the file, they have no leading _.
_MODELS = {
    "OrdinalRegression": (
        "linear.estimator",
        f"{_ESTIMATOR} link family alpha l1_ratio thresholds _design _estimates _has_offset _weightless",
    ),
    "FormulaModel": ("linear.model", _FORMULA),
    "MixedModel": ("mixed.model", f"{_FORMULA} _groups _points"),
    "OrdinalBoosting": (
        "learners.estimators",
        f"{_LEARNER} n_estimators learning_rate num_leaves early_stopping monotone_constraints lightgbm_params link",
    ),
    "OrdinalMLP": ("learners.estimators", f"{_LEARNER} width depth effort device"),
    "OrdinalEnsemble": ("learners.estimators", f"{_LEARNER} _weights _scores"),
    "FrankHall": ("learners.frank_hall", f"{_LEARNER} estimator"),
    "Calibrated": ("calibrated", "model calibrator conformal"),
    "Calibrator": ("calibration", "method _scale temperature_? _shifts? _curves?"),
    "ConformalIntervals": ("conformal", "coverage by_level random_state _scale thresholds_"),
    "KappaCuts": ("decisions", "levels _scale cuts_ kappa_"),
}
_CLASSES = _MODELS | {
    "Levels": ("levels", "labels inferred"),
    "Settings": ("linear.settings", "family link thresholds alpha l1_ratio"),
    "ColumnNames": ("linear.estimates", "features nominal scale"),
    "Estimates": (
        "linear.estimates",
        "settings scale observed counts names parameters shown redundant covariance errors loglik degrees rows "
        "clusters steps converged has_sampling_weights crossed_rows aliased random_root",
    ),
    "Band": ("linear.hessian", "diagonal off"),
    "Covariance": ("linear.hessian", "band root loose"),
    "Factor": ("linear.terms", "text is_code"),
    "Design": ("linear.design", "terms kinds categories state columns"),
    "Predictor": ("linear.predictor", "location nominal_terms scale scale_origins random random_intercepts"),
    "GroupEffects": ("mixed.groups", "variables names places free labels effects errors"),
    "TableEncoder": ("learners.encoding", "kinds categories"),
    "DenseEncoder": ("learners.encoding", "numeric centre spread indicator_columns indicator_values"),
    "Latent": ("learners.latent", "link thresholds slopes"),
    "LinearMember": ("learners.latent", "encoder model"),
    "Trees": ("learners.trees", "texts"),
    "BoostedMember": ("learners.boosted", "encoder slopes centre trees shift top"),
    "CutsMember": ("learners.cuts", "starts trees"),
    "ForestMember": ("learners.forest", "encoder roots column threshold children leaves"),
    "NetworkMember": ("learners.network", "encoder weights"),
    "BlendMember": ("learners.blend", "members weights sharpener"),
}
_PACKAGES = {"Trees": ("lightgbm",), "NetworkMember": ("torch",)}


def name_of(value: Any) -> str | None:
    name = type(value).__name__
    return name if name in _CLASSES and type(value).__module__ == f"ordinate.{_CLASSES[name][0]}" else None


def require_saveable(model: Any) -> None:
    if name_of(model) not in _MODELS:
        raise InputError(
            f"A {type(model).__name__} cannot be saved. A model file holds one of {', '.join(_MODELS)}."
        )


def fields_of(name: str, value: Any) -> dict[str, Any]:
    if name == "FrankHall" and value.estimator is not None:
        raise ModelFileError(
            "A FrankHall over your own classifier cannot be saved: storing that takes pickle, which runs code when "
            "loaded. Use the default estimator, or pickle the model yourself."
        )
    fields = {}
    for attribute, is_optional in _attributes(name).items():
        if hasattr(value, attribute):
            fields[attribute.lstrip("_")] = getattr(value, attribute)
        elif not is_optional:
            raise ModelFileError(f"This {name} is not fitted. Call fit before saving it.")
    if isinstance(fields.get("random_state"), np.random.RandomState):
        fields["random_state"] = None
    _check(name, value)
    return fields


def build(name: str, fields: dict[str, Any]) -> Any:
    extras.require("This model", *_PACKAGES.get(name, ()))
    kind = getattr(import_module(f"ordinate.{_CLASSES[name][0]}"), name)
    attributes = {
        attribute: fields.pop(attribute.lstrip("_"))
        for attribute, is_optional in _attributes(name).items()
        if not is_optional or attribute.lstrip("_") in fields
    }
    if fields:
        raise ValueError(f"unknown fields in {name}")
    if hasattr(kind, "__dataclass_fields__") or issubclass(kind, tuple):
        value = kind(**attributes)
    else:
        value = object.__new__(kind)
        value.__dict__.update(attributes)
    _check(name, value)
    return value


def _attributes(name: str) -> dict[str, bool]:
    return {word.rstrip("?"): word.endswith("?") for word in _CLASSES[name][1].split()}


def _check(name: str, value: Any) -> None:
    """What could otherwise run code, never end, or mislabel predictions."""
    if name == "Design":
        for term in value.terms:
            for factor in term:
                if name_of(factor) != "Factor":
                    raise ValueError("a term is not made of factors")
                require_safe(factor)
    elif name == "ForestMember":
        if not ((value.children < 0) | (value.children > np.arange(len(value.children))[:, None])).all():
            raise ValueError("a tree has a cycle")
    elif name == "Estimates":
        if len(value.parameters) != len(value.layout) or len(value.scale) <= value.observed.max():
            raise ValueError("the parameters do not fit the model")
    elif name == "Calibrated" and value.model is not None:
        require_saveable(value.model)
