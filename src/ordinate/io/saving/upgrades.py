"""Steps from each format version to the next. They see only records, so no change to a class can break them."""

import re
from typing import Any

import numpy as np

from ordinate.io.saving.records import Record

_KINDS_OF_VERSION_1 = {
    "OrdinalRegression": "regression",
    "OrdinalBoosting": "boosting",
    "OrdinalMLP": "mlp",
    "OrdinalEnsemble": "ensemble",
    "FrankHall": "frank and hall",
    "Calibrated": "calibrated model",
    "Estimates": "fit",
    "Band": "tridiagonal matrix",
    "Latent": "latent model",
}
_FIELDS_OF_VERSION_1 = (
    "levels=declared_levels scale=levels observed=observed_ranks n_features_in_=feature_count feature_names_in_=feature_names "
    "estimates=fit shown=reported counts=level_weights degrees=free_parameters loose=unidentified off=off_diagonal "
    "state=transform_state scale_origins=dispersion_origins"
)

_COMPARISON = r"\([^()]*(?:[<>]|[=!]=)[^()]*\)"
_LEARNER = dict.fromkeys(["score_shares", "kappa_cuts"])
_ADDED_IN_VERSION_2: dict[str, dict[str, Any]] = {
    "boosting": _LEARNER,
    "mlp": _LEARNER,
    "ensemble": _LEARNER | {"time_budget": None},
    "frank and hall": _LEARNER,
    "kappa cuts": {"took_distribution": None},
    "fit": dict.fromkeys(["reference", "kept_profiles", "indicators", "dispersion_means", "ranges"]),
    "tridiagonal matrix": {"start": 0},
    "covariance": {"saturated": np.zeros(0, np.intp)},
    "calibrator": {"floor": 0.0},
    "design": {"orders": {}, "leading": [], "has_intercept": True},
}


def _from_version_1(record: Record) -> Record:
    """Version 1 had the names of classes and their attributes."""
    kind = _KINDS_OF_VERSION_1.get(record.kind) or re.sub(r"(?<=.)([A-Z])", r" \1", record.kind).lower()
    names = dict(pair.split("=") for pair in _FIELDS_OF_VERSION_1.split())
    if kind in ("column names", "predictor"):
        names["scale"] = "dispersion"
    if kind == "fit":
        names["names"] = "column_names"
    fields = {names.get(name, name.rstrip("_")): value for name, value in record.fields.items()}
    fields.pop("estimator", None)
    if kind == "group effects":
        fields["whole_errors"] = fields["errors"]
    if kind == "table encoder":
        fields |= {"is_needed": [False] * len(fields["kinds"]), "vocabularies": [], "digests": []}
    if kind == "design":
        fields["transform_state"] = _states_by_real_names(fields["transform_state"], fields["kinds"])
    if kind == "factor" and fields["is_code"]:
        # A sum of two comparisons was fitted as their "or", and now counts them.
        fields["text"] = re.sub(rf"({_COMPARISON}) \+ (?={_COMPARISON})", r"\1 | ", fields["text"])
    if kind in ("formula model", "mixed model", "regression"):
        fields["fit"] = _whole_fit(fields)
    return Record(kind, fields | _ADDED_IN_VERSION_2.get(kind, {}))


def _states_by_real_names(states: dict[str, Any], columns: Any) -> dict[str, Any]:
    """A transform's state was filed under its call, with _ for each odd character of a column's name."""
    for name in (name for name in columns if not name.isidentifier()):
        filed = "_" * name[:1].isdigit() + re.sub(r"\W", "_", name)
        renamed = {f"`{name}`".join(re.split(rf"\b{filed}\b", call)): state for call, state in states.items()}
        states = states | renamed
    return states


def _whole_fit(model: dict[str, Any]) -> Record:
    """Takes from a linear model's own fields what its fit now holds."""
    fit = model["fit"].fields | {name: model.pop(name, None) for name in ("formula", "weights", "predictor")}
    fit["target"] = model.pop("target") if fit["formula"] else model["target"]
    fit["rows_left_out"] = model.pop("left_out", None) or {"weight 0": model.pop("weightless")}
    fit["takes_offset"], fit["errors"] = model.pop("has_offset", False), Record(f"{fit['errors']} errors", {})
    random = {
        "root": fit.pop("random_root"),
        "groups": model.pop("groups", None),
        "quadrature_points": model.pop("points", None),
    }
    random["takes_laplace"] = random["quadrature_points"] == 1
    fit["random_effects"] = Record("random effects", random) if random["groups"] else None
    if design := model.pop("design", None):
        empty = Record("design", {name: type(value)() for name, value in design.fields.items()})
        parts = {"location": design, "dispersion": empty, "dispersion_origins": np.zeros(0)}
        absent: dict[str, Any] = {"nominal_terms": [], "random": [], "random_intercepts": []}
        fit["predictor"] = Record("predictor", parts | absent)
    return Record("fit", fit)


UPGRADES = [_from_version_1]
FORMAT_VERSION = len(UPGRADES) + 1
