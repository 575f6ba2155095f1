"""Steps from each format version to the next. They see only records, so no change to a class can break them."""

import re
from typing import Any

from ordinate.saving.records import Record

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

_ADDED_IN_VERSION_2: dict[str, dict[str, Any]] = {
    "kappa cuts": {"took_distribution": None},
    "calibrator": {"floor": 0.0},
}


def _from_version_1(record: Record) -> Record:
    """Version 1 had the names of classes and their attributes."""
    kind = _KINDS_OF_VERSION_1.get(record.kind) or re.sub(r"(?<=.)([A-Z])", r" \1", record.kind).lower()
    names = dict(pair.split("=") for pair in _FIELDS_OF_VERSION_1.split())
    names |= (
        {"scale": "dispersion"}
        if kind in ("column names", "predictor")
        else {"names": "column_names"}
        if kind == "fit"
        else {}
    )
    fields = {
        names.get(name, name.rstrip("_")): value
        for name, value in record.fields.items()
        if name != "estimator"
    }
    return Record(kind, fields | _ADDED_IN_VERSION_2.get(kind, {}))


UPGRADES = [_from_version_1]
FORMAT_VERSION = len(UPGRADES) + 1
