"""The records of linear and mixed models. The names are the file format: only an upgrade step may change them."""

from ordinate.levels import Levels
from ordinate.linear.design import Design
from ordinate.linear.estimates import ColumnNames, Estimates
from ordinate.linear.hessian import Band, Covariance
from ordinate.linear.model import FormulaModel
from ordinate.linear.predictor import Predictor
from ordinate.linear.settings import Settings
from ordinate.linear.terms import Factor
from ordinate.mixed.groups import GroupEffects
from ordinate.mixed.model import MixedModel
from ordinate.saving.formulas import require_safe
from ordinate.saving.records import Kind


def _check_design(design: Design) -> None:
    if not all(isinstance(factor, Factor) for term in design.terms for factor in term):
        raise ValueError("a term is not made of factors")


def _check_fit(fit: Estimates) -> None:
    if len(fit.parameters) != len(fit.layout) or len(fit.scale) <= fit.observed.max():
        raise ValueError("the parameters do not fit the model")


_FORMULA = "formula target weights=_weights left_out=_left_out predictor=_predictor fit=_estimates"
KINDS = {
    "formula model": Kind(FormulaModel, _FORMULA, is_model=True),
    "mixed model": Kind(MixedModel, f"{_FORMULA} groups=_groups points=_points", is_model=True),
    "fit": Kind(
        Estimates,
        "settings levels=scale observed_ranks=observed level_weights=counts column_names=names parameters reported "
        "redundant covariance errors loglik free_parameters rows clusters steps converged has_sampling_weights "
        "crossed_rows aliased random_root",
        _check_fit,
    ),
    "levels": Kind(Levels, "labels inferred"),
    "settings": Kind(Settings, "family link thresholds alpha l1_ratio"),
    "column names": Kind(ColumnNames, "features nominal dispersion"),
    "covariance": Kind(Covariance, "band root unidentified"),
    "tridiagonal matrix": Kind(Band, "diagonal off_diagonal=off"),
    "factor": Kind(Factor, "text is_code", require_safe),
    "design": Kind(Design, "terms kinds categories transform_state=state columns", _check_design),
    "predictor": Kind(
        Predictor,
        "location nominal_terms dispersion dispersion_origins random random_intercepts",
    ),
    "group effects": Kind(GroupEffects, "variables names places free labels effects errors"),
}
