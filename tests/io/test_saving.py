import json
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import FOLDER, MAKERS, X, facts, made, outputs, y
from sklearn.linear_model import LogisticRegression
from tables import T, jobs, survey

import ordinate
from ordinate import InputError, ModelFileError, load, save
from ordinate._utils import extras
from ordinate.io.saving import archive, linear_kinds, upgrades

SAMPLE = FOLDER / "v1" / "formula.ord"


class AnyChecksum(int):
    def __ne__(self, other):
        return False


@pytest.fixture(autouse=True)
def edits_keep_their_checksum(request, monkeypatch):
    """So that the checks behind the checksum are tested, as a file of version 1 or a forged one meets them."""
    if "checksum" not in request.node.name and "still_open" not in request.node.name:
        monkeypatch.setattr("ordinate.io.saving.archive._checksum", lambda *_: AnyChecksum())


def test_the_checksum_finds_an_edit_that_leaves_a_working_model(tmp_path):
    save(ordinate.fit("party ~ center(age)", survey), path := tmp_path / "model.ord")
    load(rewritten(path, tmp_path / "same.ord", lambda text: json.dumps(json.loads(text), indent=2)))
    with pytest.raises(ModelFileError, match="changed after it was saved"):
        load(rewritten(path, tmp_path / "edited.ord", lambda text: text.replace('["center",', '["centre",')))


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()) if name.endswith(".json") else old.read(name))
    return target


@pytest.mark.parametrize("name", MAKERS)
def test_a_round_trip_changes_nothing(name, tmp_path):
    model = made(name)
    save(model, tmp_path / "model.ord")
    loaded = load(tmp_path / "model.ord")
    assert_array_equal(outputs(name, loaded), outputs(name, model))
    if hasattr(model, "summary"):
        assert str(loaded.summary()) == str(model.summary())
    assert facts(loaded) == facts(model)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.ord")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_files_of_every_released_version_still_open(path):
    model = load(path)
    numbers, words = (
        json.loads(path.with_name(name).read_text())[path.stem] for name in ("outputs.json", "facts.json")
    )
    assert_allclose(outputs(path.stem, model), numbers, atol=1e-7)
    assert facts(model).items() >= words.items()


def test_a_model_that_needs_an_extra_says_so(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"ordinate\[boosting\]"):
        load(FOLDER / "v1" / "boosting.ord")


def test_the_training_rows_stay_out_of_the_file():
    model = load(FOLDER / "v2" / "formula.ord")
    with pytest.raises(InputError, match="data="):
        model.marginal_effects()
    expected = made("formula").marginal_effects("age")
    pd.testing.assert_frame_equal(model.marginal_effects("age", data=survey), expected, atol=1e-7)


def test_binned_labels_and_odd_names_are_kept(tmp_path):
    data = pd.DataFrame({"net pay ($)": T.x, "y": pd.cut(T.y, [-1, 0, 1, 2])})
    model = ordinate.fit("y ~ log(`net pay ($)`)", data)
    save(model, tmp_path / "model.ord")
    assert load(tmp_path / "model.ord").predict(data).tolist() == model.predict(data).tolist()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ordinate.FrankHall(LogisticRegression()).fit(X, y), "pickle"),
        (ordinate.OrdinalRegression, "not fitted"),
        (lambda: ordinate.fit("y ~ np.cbrt(x)", T), "not allowed"),
        (LogisticRegression, "cannot be saved"),
    ],
)
def test_a_refused_save_leaves_the_old_file(make, message, tmp_path):
    (tmp_path / "model.ord").write_text("old")
    with pytest.raises(InputError, match=message):
        save(make(), tmp_path / "model.ord")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "code",
    [
        "open('touched', 'w')",
        "np.save('touched', age)",
        "age.to_csv('touched')",
        "I([open('touched', 'w') for _ in age])",
        """C(age, levels=['" + str(open(chr(116), chr(119))) + "'])""",
        "log(age, **{})",
        "I(age + 9**9**9)",
        "poly(age, 10**9)",
    ],
)
def test_loading_refuses_code(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = rewritten(
        SAMPLE,
        "model.ord",
        lambda text: text.replace('"text":"scale(ideology)"', f'"text":{json.dumps(code)}'),
    )
    with pytest.raises(ModelFileError, match="not allowed"):
        load(path)
    assert [path.name for path in tmp_path.iterdir()] == ["model.ord"]


def test_newer_foreign_and_oversized_files_are_explained(tmp_path, monkeypatch):
    with pytest.raises(ModelFileError, match="Upgrade"):
        load(
            rewritten(SAMPLE, tmp_path / "new.ord", lambda text: text.replace('"version":1', '"version":99'))
        )
    with pytest.raises(ModelFileError, match="not an ordinate model"):
        load(__file__)
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(ModelFileError, match="limit"):
        load(SAMPLE)


@settings(max_examples=200)
@given(st.data())
def test_damage_gives_a_clear_error_or_the_same_model(tmp_path_factory, data):
    content, path = bytearray(SAMPLE.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.ord"
    place = data.draw(st.integers(0, len(content) - 1))
    content[place:] = data.draw(st.sampled_from([b"", bytes([content[place] ^ 0x55]) + content[place + 1 :]]))
    path.write_bytes(content)
    with suppress(ModelFileError):
        assert_array_equal(load(path).coef_, load(SAMPLE).coef_)


@pytest.mark.filterwarnings(
    "ignore::ordinate.OrdinateWarning", "ignore::RuntimeWarning", "ignore::UserWarning"
)
@pytest.mark.parametrize(
    "name", ["formula", "mixed", "regression", "boosting", "mlp", "calibrated-isotonic", "kappa-cuts"]
)
@settings(max_examples=120)
@given(st.data())
def test_an_edited_manifest_is_refused_at_once_or_gives_a_model_that_works(tmp_path_factory, name, data):
    def edit(text):
        node = manifest = json.loads(text)
        while True:
            key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
            if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 9))):
                node[key] = data.draw(
                    st.sampled_from([None, -1, 1e99, "x", [], {}, {"object": ["levels", {}]}])
                )
                return json.dumps(manifest)
            node = node[key] if node is not manifest else manifest["model"]

    try:
        model = load(
            rewritten(FOLDER / "v2" / f"{name}.ord", tmp_path_factory.getbasetemp() / "edited.ord", edit)
        )
    except ModelFileError:
        return
    # A changed name or label makes a sound model of other data, which may refuse these rows.
    with suppress(InputError):
        assert len(outputs(name, model)) > 0
        facts(model)


def test_a_small_file_cannot_unpack_to_fill_memory(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.ord", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(
            "ordinate.json", '{"format":"ordinate","version":2,"model":[' + "[]," * 3_000_000 + "[]]}"
        )
    with pytest.raises(ModelFileError, match="more values"):
        load(tmp_path / "bomb.ord")


@pytest.mark.parametrize("name", ["formula", "regression"])
def test_a_class_may_gain_a_field_and_still_open_every_file(name, monkeypatch):
    @dataclass(frozen=True)
    class LaterBand(linear_kinds.KINDS["tridiagonal matrix"].cls):
        added: int = 7

    kinds = linear_kinds.KINDS
    monkeypatch.setitem(kinds, "tridiagonal matrix", replace(kinds["tridiagonal matrix"], cls=LaterBand))
    for path in FOLDER.glob(f"*/{name}.ord"):
        assert_allclose(
            outputs(name, load(path)), json.loads(path.with_name("outputs.json").read_text())[name], atol=1e-7
        )


def test_this_release_writes_the_records_of_its_committed_files(tmp_path):
    """If it does not, the format has changed, and needs a new version with an upgrade step."""

    def layout(path):
        with zipfile.ZipFile(path) as file:
            found = set()
            json.loads(
                file.read("ordinate.json"), object_hook=lambda node: found.add(frozenset(node)) or node
            )
            return found

    committed = list(FOLDER.glob(f"v{upgrades.FORMAT_VERSION}/*.ord"))
    assert {path.stem for path in committed} == set(MAKERS)
    for path in committed:
        save(load(path), tmp_path / path.name)
        assert layout(tmp_path / path.name) == layout(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 3],
        lambda text: text.replace("\n", "\r\n"),
        lambda text: re.sub(r"left_child=\d", "left_child=0", text),
        lambda text: re.sub(r"right_child=-?\d", "right_child=99", text),
        lambda text: re.sub(r"split_feature=\d", "split_feature=7", text),
        lambda text: re.sub(r"num_leaves=\d", "num_leaves=9", text),
        lambda text: re.sub(r"cat_boundaries=0 1", "cat_boundaries=0 9", text),
        lambda text: text.replace("tree_sizes=", "tree_sizes=1"),
    ],
)
def test_damaged_trees_never_reach_lightgbm(damage, tmp_path):
    model = ordinate.OrdinalBoosting(n_estimators=3, num_leaves=4, early_stopping=False)
    save(model.fit(jobs[["hour", "protocol"]], jobs.duration), tmp_path / "model.ord")
    (text,) = model.member_.trees.texts
    assert damage(text) != text
    path = rewritten(
        tmp_path / "model.ord",
        tmp_path / "bad.ord",
        lambda whole: whole.replace(json.dumps(text), json.dumps(damage(text))),
    )
    with pytest.raises(ModelFileError, match="not sound"):
        load(path)


@pytest.mark.parametrize(
    "options", [{}, {"monotone_constraints": {"x": 1}}, {"lightgbm_params": {"min_data_in_leaf": 400}}]
)
def test_every_kind_of_sound_tree_is_let_through(options, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "x": np.where(rng.random(900) < 0.2, np.nan, rng.normal(size=900)),
            "c": rng.integers(90, size=900).astype(str),
            "k": 1,
        }
    )
    labels = data.x.isna() * 1 + (data.c > "5") + rng.integers(2, size=900)
    save(
        model := ordinate.OrdinalBoosting(random_state=0, **options).fit(data, labels), tmp_path / "model.ord"
    )
    assert_array_equal(load(tmp_path / "model.ord").contributions(data), model.contributions(data))
