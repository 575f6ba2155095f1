"""The records of estimators and calibration. The names are the file format: only an upgrade step may change them."""

import numpy as np

from ordinate._utils import extras
from ordinate.calibration import Calibrator, ConformalIntervals, KappaCuts
from ordinate.calibration.conformal import ScoreShares
from ordinate.errors import ModelFileError
from ordinate.io.saving.records import Kind, ModelKind
from ordinate.io.saving.tree_text import require_sound_trees
from ordinate.models.calibrated import Calibrated
from ordinate.models.learners.blend import BlendMember
from ordinate.models.learners.boosted import BoostedMember
from ordinate.models.learners.cuts import CutsMember
from ordinate.models.learners.dense import DenseEncoder
from ordinate.models.learners.digest import Digest
from ordinate.models.learners.encoding import TableEncoder
from ordinate.models.learners.ensemble import OrdinalEnsemble
from ordinate.models.learners.estimators import OrdinalBoosting, OrdinalMLP
from ordinate.models.learners.forest import ForestMember
from ordinate.models.learners.frank_hall import FrankHall
from ordinate.models.learners.latent import Latent, LinearMember
from ordinate.models.learners.network import NetworkMember
from ordinate.models.learners.pairs import PairedMember, Pairs
from ordinate.models.learners.text import Vocabulary
from ordinate.models.learners.trees import Trees
from ordinate.models.learners.wide import WideEncoder
from ordinate.models.linear.regression import OrdinalRegression


def _check_frank_hall(model: FrankHall) -> None:
    if model.estimator is not None:
        raise ModelFileError(
            "A FrankHall over your own classifier cannot be saved: storing that takes pickle, which runs code when "
            "loaded. Use the default estimator, or pickle the model yourself."
        )


def _check_ensemble(model: OrdinalEnsemble) -> None:
    if model.members:
        raise ModelFileError(
            "An ensemble with members of your own cannot be saved: storing those takes pickle, which runs code when "
            "loaded. Fit it without them, or pickle the model yourself."
        )


def _check_trees(trees: Trees) -> None:
    extras.require("This model", "lightgbm")
    for text in filter(None, trees.texts):
        require_sound_trees(text)


def _check_forest(forest: ForestMember) -> None:
    if not ((forest.children < 0) | (forest.children > np.arange(len(forest.children))[:, None])).all():
        raise ValueError("a tree has a cycle")
    nodes, splits = np.append(forest.roots, forest.children), len(forest.children)
    has_columns = ((forest.column >= 0) & (forest.column < len(forest.encoder.sources))).all()
    has_nodes = (
        -len(forest.leaves)
        <= nodes.min()
        <= nodes.max()
        < splits
        == len(forest.column)
        == len(forest.threshold)
    )
    if not (has_columns and has_nodes and np.isfinite(forest.leaves).all()):
        raise ValueError("a tree points outside itself")


_COLUMNS = "feature_count=n_features_in_ feature_names=feature_names_in_? numbered_columns=had_numbered_columns_? target=target_"
_ESTIMATOR = f"declared_levels=levels decode class_weight levels=scale_ {_COLUMNS}"
_LEARNER = (
    f"{_ESTIMATOR} random_state verbose encoder=encoder_ member=member_ observed_ranks=observed_ "
    "score_shares=score_shares_ kappa_cuts=kappa_cuts_ importances=feature_importances_? codebook=codebook_?"
)
_BOOSTING = "n_estimators learning_rate num_leaves early_stopping monotone_constraints lightgbm_params link"
KINDS = {
    "regression": ModelKind(
        OrdinalRegression, f"{_ESTIMATOR} link family alpha l1_ratio thresholds fit=fit_"
    ),
    "boosting": ModelKind(OrdinalBoosting, f"{_LEARNER} {_BOOSTING}"),
    "mlp": ModelKind(OrdinalMLP, f"{_LEARNER} width depth effort device"),
    "ensemble": ModelKind(
        OrdinalEnsemble,
        f"{_LEARNER} time_budget weights=member_weights_ scores=member_scores_",
        _check_ensemble,
    ),
    "frank and hall": ModelKind(FrankHall, _LEARNER, _check_frank_hall),
    "calibrated model": ModelKind(Calibrated, "model calibrator conformal"),
    "calibrator": ModelKind(
        Calibrator,
        "method levels=scale_ temperature=temperature_? shifts=shifts_? curves=curves_? floor=floor_",
    ),
    "conformal intervals": ModelKind(
        ConformalIntervals, "coverage by_level random_state levels=scale_ thresholds=thresholds_"
    ),
    "kappa cuts": ModelKind(
        KappaCuts,
        "declared_levels=levels levels=scale_ cuts=cuts_ kappa=kappa_ took_distribution=took_distribution_",
    ),
    "score shares": Kind(ScoreShares, "scores shares count"),
    "table encoder": Kind(TableEncoder, "kinds categories is_needed vocabularies digests"),
    "wide encoder": Kind(WideEncoder, "kept used units digests"),
    "vocabulary": Kind(Vocabulary, "hashes weights"),
    "digest": Kind(Digest, "centre slopes"),
    "dense encoder": Kind(DenseEncoder, "numeric centre spread indicator_columns indicator_values"),
    "latent model": Kind(Latent, "link thresholds slopes"),
    "trees": Kind(Trees, "texts", _check_trees),
    "linear member": Kind(LinearMember, "encoder model"),
    "boosted member": Kind(BoostedMember, "encoder slopes centre trees shift top"),
    "cuts member": Kind(CutsMember, "starts trees"),
    "forest member": Kind(ForestMember, "encoder roots column threshold children leaves", _check_forest),
    "network member": Kind(NetworkMember, "encoder weights"),
    "pairs": Kind(Pairs, "columns floors centres mixing"),
    "paired member": Kind(PairedMember, "pairs member"),
    "blend member": Kind(BlendMember, "members weights sharpener"),
}
