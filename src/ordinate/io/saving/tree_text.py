"""LightGBM trusts a model's text, and crashes or spins on a damaged one. So all that it will read is checked here."""

import re

import numpy as np

_HEADER = re.compile(
    r"tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=(\d{1,8})\n"
    r"(?:objective=custom\n)?feature_names=(.+)\n(?:monotone_constraints=(.+)\n)?feature_infos=(.+)\ntree_sizes=([\d ]+)\n\n"
)
_BY_SPLIT = "split_feature split_gain threshold decision_type left_child right_child"
_ARRAYS = f"num_leaves num_cat {_BY_SPLIT} leaf_value leaf_weight leaf_count internal_value internal_weight internal_count"
_NUMBERS = r"((?:[-+.\deinf]+(?: [-+.\deinf]+)*)?)"
_TREE = re.compile(
    r"Tree=\d+\n"
    + "".join(rf"{name}={_NUMBERS}\n" for name in _ARRAYS.split())
    + rf"(?:cat_boundaries={_NUMBERS}\ncat_threshold={_NUMBERS}\n)?is_linear=0\nshrinkage=[-+.\de]+\n\n\n"
)
_WHOLE = (
    "num_leaves",
    "num_cat",
    "split_feature",
    "decision_type",
    "left_child",
    "right_child",
    "leaf_count",
    "internal_count",
)


def require_sound_trees(text: str) -> None:
    """Raises ValueError unless every array has its length, and every index points forwards and within bounds."""
    _require(header := _HEADER.match(text))
    assert header
    features, start = int(header[1]) + 1, header.end()
    _require(all(part is None or part.count(" ") + 1 == features for part in header.group(2, 3, 4)))
    trees = []
    for size in map(int, header[5].split()):
        _require(tree := _TREE.fullmatch(text, start, start := start + size))
        assert tree
        trees.append(tree.groups(""))
    _require(text.startswith("end of trees\n", start))
    values: dict[str, np.ndarray] = {}
    lengths: dict[str, np.ndarray] = {}
    for name, lines in zip(
        [*_ARRAYS.split(), "cat_boundaries", "cat_threshold"], zip(*trees, strict=True), strict=True
    ):
        is_whole = name in _WHOLE or name.startswith("cat_")
        values[name] = np.array(" ".join(lines).split(), np.int64 if is_whole else np.float64)
        lengths[name] = np.array([line.count(" ") + bool(line) for line in lines])
    leaves, categories = values["num_leaves"], values["num_cat"]
    _require(
        len(leaves) == len(categories) == len(trees)
        and leaves.min() > 0
        and np.isfinite(values["leaf_value"]).all()
    )
    for name in _ARRAYS.split()[2:]:
        # LightGBM reads only the value of a tree that is one leaf.
        is_read = (leaves > 1) | (name == "leaf_value") | (name in _BY_SPLIT)
        _require((lengths[name] == leaves - (not name.startswith("leaf_")))[is_read].all())
    _require_forward_children(leaves, np.c_[values["left_child"], values["right_child"]])
    _require(((values["split_feature"] >= 0) & (values["split_feature"] < features)).all())
    _require(((values["decision_type"] >= 0) & (values["decision_type"] < 12)).all())

    # A categorical split's threshold is a place among its tree's boundaries, which are places in its bit set.
    is_categorical = values["decision_type"] % 2 == 1
    places = values["threshold"][is_categorical]
    _require(((places >= 0) & (places < categories.repeat(leaves - 1)[is_categorical])).all())
    _require((lengths["cat_boundaries"] == categories + (categories > 0)).all())
    boundaries, ends = values["cat_boundaries"], lengths["cat_boundaries"].cumsum()[categories > 0] - 1
    _require(
        (boundaries[ends] == lengths["cat_threshold"][categories > 0]).all()
        and boundaries.min(initial=0) >= 0
    )
    _require(np.isin(np.flatnonzero(np.diff(boundaries) < 0), ends).all())


def _require_forward_children(leaves: np.ndarray, children: np.ndarray) -> None:
    """A child is a later split or a leaf ~c of its own tree, and no split has two parents."""
    splits = leaves - 1
    first = (splits.cumsum() - splits).repeat(splits)[:, None]
    own, count = np.arange(len(children))[:, None] - first, leaves.repeat(splits)[:, None]
    _require(np.where(children < 0, ~children < count, (children > own) & (children < count - 1)).all())
    _require(np.bincount((children + first)[children >= 0], minlength=1).max() <= 1)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the text of a boosted tree is not sound")
