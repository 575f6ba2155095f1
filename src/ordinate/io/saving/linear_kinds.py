"""The records of linear and mixed models. The names are the file format: only an upgrade step may change them."""

import numpy as np

from ordinate.core import Levels
from ordinate.data import Codebook, Question, Ranges
from ordinate.fitting import Fit, GroupEffects, RandomEffects
from ordinate.formula import ColumnNames, Design, Factor, Predictor, require_safe
from ordinate.io.saving.records import Kind, ModelKind
from ordinate.models.linear.formula_model import FormulaModel
from ordinate.models.linear.mixed_model import MixedModel
from ordinate.solver import Band, Covariance, Reference, Settings, standard_errors
from ordinate.solver.survey_errors import Replicated, Stratified


def _check_design(design: Design) -> None:
    if not all(isinstance(factor, Factor) for term in design.terms for factor in term):
        raise ValueError("a term is not made of factors")


def _check_fit(fit: Fit) -> None:
    size, observed, covariance = len(fit.layout), fit.observed, fit.covariance
    entries = fit.random.root.size if fit.random else 0
    is_sound = (
        fit.parameters.shape == fit.reported.shape == fit.redundant.shape == (size,)
        and (fit.redundant.dtype, observed.dtype.kind, fit.counts.shape) == (bool, "i", observed.shape)
        and np.isfinite(fit.parameters).all()
        and (np.diff(observed, prepend=-1, append=len(fit.scale)) > 0).all()
        and (fit.aliased is None or fit.aliased.shape[:-1] == (size,))
        and (
            not covariance
            or covariance.root.shape[:-1] == covariance.unidentified.shape[:-1] == (size + entries,)
        )
        and (not fit.ranges or fit.ranges.ends is None or fit.ranges.ends.shape == (2, len(observed)))
        and (not fit.predictor or fit.predictor.column_names() == fit.names)
    )
    if not is_sound:
        raise ValueError("the parameters do not fit the model")


def _check_groups(groups: GroupEffects) -> None:
    shape = (*{len(labels) for labels in groups.labels}, len(groups.names))
    if not groups.effects.shape == groups.errors.shape == shape or groups.free.shape != shape[1:] * 2:
        raise ValueError("the effects do not fit the groups")


def _check_question(question: Question) -> None:
    if len(question.span) not in (0, 2):
        raise ValueError("a question's span is not two numbers")


KINDS = {
    "formula model": ModelKind(FormulaModel, "fit=fit_ decode? codebook=codebook_?"),
    "mixed model": ModelKind(MixedModel, "fit=fit_ decode? codebook=codebook_?"),
    "fit": Kind(
        Fit,
        "settings levels=scale observed_ranks=observed level_weights=counts column_names=names parameters reported "
        "redundant covariance reference kept_profiles "
        "ranges dispersion_means indicators errors loglik free_parameters rows clusters steps converged has_sampling_weights "
        "crossed_rows aliased rows_left_out=left_out takes_offset formula target weights predictor random_effects=random",
        _check_fit,
        Fit.without_training,
    ),
    **{f"{kind.name} errors": Kind(kind, "") for kind in standard_errors.KINDS},
    "stratified errors": Kind(Stratified, "strata plain subpopulation"),
    "replicate errors": Kind(Replicated, "replicates plain subpopulation"),
    "codebook": Kind(Codebook, "questions missing keeps_non_answers"),
    "question": Kind(Question, "text answers span is_tick is_worded", _check_question),
    "ranges": Kind(Ranges, "rows ends"),
    "levels": Kind(Levels, "labels inferred"),
    "settings": Kind(Settings, "family=family_name link=link_name thresholds alpha l1_ratio"),
    "column names": Kind(ColumnNames, "features nominal dispersion"),
    "covariance": Kind(Covariance, "band root unidentified saturated"),
    "reference": Kind(Reference, "degrees most effective information covariance spent"),
    "tridiagonal matrix": Kind(Band, "diagonal off_diagonal=off start"),
    "factor": Kind(Factor, "text is_code", require_safe),
    "design": Kind(
        Design,
        "terms kinds categories transform_state=state columns orders leading has_intercept",
        _check_design,
    ),
    "predictor": Kind(
        Predictor, "location nominal_terms dispersion dispersion_origins random random_intercepts"
    ),
    "random effects": Kind(RandomEffects, "root groups quadrature_points=points takes_laplace"),
    "group effects": Kind(
        GroupEffects, "variables names places free labels effects errors whole_errors", _check_groups
    ),
}
