import os
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import FIT, LEVELS, T_LOGLIK, WINE, D, T, jobs, wine

import ordinate
from ordinate import metrics
from ordinate._utils import extras
from ordinate.io.reading import delimited


def test_fit_predict_evaluate(run, monkeypatch):
    result = run(*FIT, "--save", "wine.ord", "--json")
    assert (result["loglik"], result["n_rows"], result["levels"]) == (pytest.approx(-86.491923), 72, LEVELS)
    assert "faint|mild" in run(*FIT)
    dist = ordinate.fit("rating ~ temp + contact", WINE, LEVELS).predict_distribution(WINE)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 200)
    for name, read in [
        ("out.csv", lambda name: pd.read_csv(name, keep_default_na=False)),
        ("out.parquet", pd.read_parquet),
    ]:
        run("predict", "wine.ord", "wine.csv", "--output", name, "--keep", "judge,temp")
        out = read(name)
        assert list(out) == ["judge", "temp", "prediction", *(f"p_{level}" for level in LEVELS)]
        assert out.prediction.tolist() == dist.median().tolist()
        assert_allclose(out.iloc[:, 3:], dist.pmf)
    scores = run("evaluate", "wine.ord", "wine.csv", "--json")
    for name in ("ranked_probability_score", "log_loss", "quadratic_kappa", "confusion_matrix"):
        assert_allclose(scores[name], getattr(metrics, name)(WINE.rating, dist))
    assert "Confusion matrix" in run("evaluate", "wine.ord", "wine.csv")


def test_a_messy_file_gives_the_same_fit_and_predictions(run):
    run(*FIT, "--save", "wine.ord")
    clean = run("predict", "wine.ord", "wine.csv")
    messy = WINE.assign(rating=WINE.rating.str.upper(), temp=" " + WINE.temp.str.title()).rename(
        columns=lambda name: f"{name.title()} "
    )
    with open("wine.csv", "w", encoding="utf-16") as file:
        file.write("Tasting;;;;\n\n" + messy.iloc[:, ::-1].to_csv(sep=";", index=False))
    assert run(*FIT, "--json")["loglik"] == pytest.approx(-86.491923)
    assert run("fit", "wine.csv", "--formula", "rating ~ . - bottle - judge", *FIT[-2:], "--json")[
        "loglik"
    ] == pytest.approx(-86.491923)
    assert run("predict", "wine.ord", "wine.csv") == clean


def test_types_at_predict_follow_the_model_and_rows_stay_aligned(run):
    T.assign(code=["01", "x"] * 6).to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", "--save", "t.ord")
    pd.DataFrame({"id": ["007", "008", "009"], "x": [1, None, 12], "code": "01"}).to_csv(
        "new.csv", index=False
    )
    lines = run("predict", "t.ord", "new.csv", "--keep", "id").splitlines()
    assert [line.split(",")[:2] for line in lines[1:]] == [['"007"', "0"], ['"008"', ""], ['"009"', "2"]]


def test_names_and_labels_stay_text(run):
    name, labels = "=x`+open('touched','w')+`<b>", ["=1+1", "@A1", "<script>"]
    pd.DataFrame({name: T.x, "y": np.take(labels, T.y)}).to_csv("t.csv", index=False)
    fitted = run(
        "fit",
        "t.csv",
        "--target",
        "y",
        "--levels",
        ",".join(labels),
        "--save",
        "t.ord",
        "--report",
        "t.html",
        "--json",
    )
    assert fitted["loglik"] == pytest.approx(T_LOGLIK)
    run("predict", "t.ord", "t.csv", "--keep", f'"{name}",y', "-o", "out.csv")
    out = pd.read_csv("out.csv", dtype=str)
    assert not any(text[0] in "=@" for text in [*out.columns, *out.to_numpy().ravel()])
    with open("t.html", encoding="utf-8") as page:
        assert not re.search("<script>|<b>", page.read())
    assert not os.path.exists("touched")


@pytest.mark.parametrize("model", ["linear", "boosting", "mlp", "ensemble"])
def test_every_model_fits_reports_and_gives_intervals(run, model):
    jobs[::9].to_parquet("jobs.parquet")
    fitted = run(
        "fit",
        "jobs.parquet",
        "--target",
        "duration",
        "--drop",
        "protocol,day",
        "--model",
        model,
        "--coverage",
        0.9,
        "--save",
        "m.ord",
        "--report",
        "r.html",
        "--json",
    )
    assert fitted["levels"] == list(jobs.duration.cat.categories)
    jobs.to_csv("all.csv", index=False)
    run("predict", "m.ord", "all.csv", "--interval", "-o", "out.csv")
    low, high = (pd.read_csv("out.csv")[side].astype(jobs.duration.dtype) for side in ("low", "high"))
    assert 0.84 < ((low <= jobs.duration) & (jobs.duration <= high)).mean() < 0.97


def test_a_mixed_model(run):
    fitted = run(
        "fit",
        "wine.csv",
        "--formula",
        "rating ~ temp + contact + (1 | judge)",
        *FIT[-2:],
        "--save",
        "m.ord",
        "--report",
        "r.html",
        "--json",
    )
    assert fitted["variance_components"][0]["variance"] == pytest.approx(1.2877, abs=1e-4)
    assert run("evaluate", "m.ord", "wine.csv", "--json")["log_loss"] < 86.49 / 72


def test_compare(run):
    result = run("compare", *FIT[1:], "--models", "linear,boosting", "--folds", 3, "--json")["models"]
    assert (
        result["linear"]["ranked_probability_score"]["mean"]
        < result["no features"]["ranked_probability_score"]["mean"]
    )
    assert "±" in run("compare", *FIT[1:], "--models", "linear")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (FIT[:-2], "--levels faint,mild,strong,harsh,None"),
        ([*FIT[:-1], "None,faint,mild"], "'strong'"),
        (["fit", "absent.csv", "--target", "y"], "no file"),
        (["fit", "wine.csv", "--target", "ratin"], "Did you mean 'rating'"),
        (["fit", "ids.csv", "--formula", "rating ~ name"], "like an identifier"),
        ([*FIT, "--save", "./wine.csv"], "own input"),
        ([*FIT, "--report", "wine.csv"], "own input"),
        ([*FIT, "--save", "a", "--report", "a"], "same file"),
        ([*FIT, "--save", "nowhere/m.ord"], "folder does not exist"),
        ([*FIT, "--model", "mlp", "--cluster", "judge"], "--cluster"),
        (["predict", "wine.ord", "wine.csv", "-o", "wine.ord"], "own input"),
        (["predict", "wine.ord", "wine.csv", "--interval"], "--coverage"),
        (["predict", "wine.csv", "wine.csv"], "not an ordinate model"),
        (["predict", "wine.ord", "hot.csv", "-o", "ids.csv"], "'temp' holds 'hot'"),
    ],
)
def test_a_slip_gets_one_message_and_costs_nothing(run, arguments, message, tmp_path):
    run(*FIT, "--save", "wine.ord")
    wine.assign(name=[f"taster {i}" for i in range(72)]).to_csv("ids.csv", index=False)
    wine.assign(temp="hot").to_csv("hot.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = run(*arguments, fails=True).splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_extra_says_how_to_add_it(run, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert 'pip install ".[boosting]"' in run(*FIT, "--model", "boosting", fails=True)
    assert list(run("compare", *FIT[1:], "--json")["models"]) == ["no features", "linear", "mlp"]


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ordinate", "fit", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--levels" in result.stdout
    assert "numpy" not in result.stderr


def test_counted_rows_are_people_in_every_command(run):
    people = jobs[["duration", "protocol"]].assign(duration=jobs.duration.cat.codes - 2)
    people.to_csv("people.csv", index=False)
    people.value_counts().reset_index().to_csv("cells.csv", index=False)
    flags = ["--target", "duration", "--levels", "-2,-1,0,1", "--json"]
    counted, plain = (
        run("compare", *data, *flags, "--models", "linear")
        for data in (["cells.csv", "--frequency-weights", "count"], ["people.csv"])
    )
    assert counted["n_rows"] == plain["n_rows"]
    assert counted["models"]["linear"]["accuracy"]["mean"] == pytest.approx(
        plain["models"]["linear"]["accuracy"]["mean"], abs=0.02
    )
    run("fit", "cells.csv", *flags, "--frequency-weights", "count", "--save", "m.ord")
    assert (
        len(
            {
                round(run("evaluate", "m.ord", name, "--json")["quadratic_kappa"], 9)
                for name in ("cells.csv", "people.csv")
            }
        )
        == 1
    )


def test_holding_rows_out_loses_no_level(run):
    T.assign(y=[-1, *T.y[1:]]).to_csv("t.csv", index=False)
    assert run("fit", "t.csv", "--target", "y", "--coverage", 0.9, "--save", "m.ord", "--json")["levels"] == [
        -1,
        0,
        1,
        2,
    ]
    assert run("predict", "m.ord", "t.csv", "--interval").splitlines()[1].split(",")[1:3] == ["-1", "2"]


def test_a_row_of_totals_is_seen_in_a_column_that_is_not_used(run):
    with open("t.csv", "w") as file:
        file.write(T.assign(g="a")[["g", "x", "y"]].to_csv(index=False) + "Total,78,12\nSource: us,,\n")
    assert "totals" in run("fit", "t.csv", "--formula", "y ~ x", fails=True)


def test_long_identifiers_are_kept_exactly(run):
    run(*FIT, "--save", "m.ord")
    wine.head(2).assign(id=pd.array([2**60 + 1, None], "Int64")).to_parquet("new.parquet")
    assert str(2**60 + 1) in run("predict", "m.ord", "new.parquet", "--keep", "id")


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout and signals")
def test_a_log_is_added_to_and_a_stopped_command_leaves_nothing(run, tmp_path):
    run(*FIT, "--save", "wine.ord")
    command, log = [sys.executable, "-m", "ordinate", "predict", "wine.ord"], tmp_path / "log"
    log.write_text("old\n")
    with log.open("a") as file:
        subprocess.run([*command, "wine.csv", "-o", "/dev/stdout"], stdout=file, check=True)
    assert log.read_text().splitlines()[0] == "old"
    assert len(log.read_text().splitlines()) == 74

    (tmp_path / "long.csv").write_text("temp,contact\n" + "warm,no\n" * 5_000_000)
    before, process = set(tmp_path.iterdir()), subprocess.Popen([*command, "long.csv", "-o", "out.csv"])
    while (
        not any(path.stat().st_size for path in set(tmp_path.iterdir()) - before) and process.poll() is None
    ):
        time.sleep(0.005)
    process.terminate()
    assert process.wait() == 143
    assert set(tmp_path.iterdir()) == before


def test_the_command_takes_a_survey_design_and_bias_reduction(run):
    row = np.arange(len(D))
    data = D[["y", "x", "z"]].assign(s=row // 100, psu=row % 100 // 25, w=1 + row % 3, adult=row % 5 > 0)
    data.to_csv("d.csv", index=False)
    design = {"sampling_weights": "w", "cluster": "psu", "strata": "s", "subpopulation": "adult"}
    flags = [word for name, value in design.items() for word in (f"--{name.replace('_', '-')}", value)]
    fitted = run("fit", "d.csv", "--target", "y", *flags, "--json", "--report", "r.html")
    assert_allclose(
        pd.DataFrame(fitted["coefficients"]).T, ordinate.fit("y ~ x + z", data, **design).coefficients()
    )
    fitted = run("fit", "d.csv", "--formula", "y ~ x", "--bias-reduction", "--json", "--report", "r.html")
    assert fitted["coefficients"]["x"]["estimate"] == pytest.approx(
        ordinate.fit("y ~ x", D, bias_reduction=True).coef_[0]
    )
