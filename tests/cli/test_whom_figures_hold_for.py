"""The command's held-out figures, on tables whose rows are no independent draws."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ordinate
from ordinate import metrics


def panel(seed, people=150, name="person"):
    """The features tell people apart, and most of the outcome is a person's own. The rows are shuffled."""
    rng, person = np.random.default_rng(seed), np.arange(people).repeat(6)
    data = pd.DataFrame(rng.normal(size=(people, 3))[person], columns=list("abc"))
    latent = data.a + 3 * rng.normal(size=people)[person] + rng.normal(size=len(person))
    data = data.assign(
        x=rng.normal(size=len(person)),
        y=np.digitize(latent, np.arange(-4, 5)),
        **{name: person + seed * 10**4},
    )
    return data.sample(frac=1, random_state=0)


def error_of(result, model):
    return result["models"][model]["mean_absolute_error"]["mean"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("person", ["--group", "PERSON"]),
        ("userId", ["--drop", "userId"]),
        ("nr", ["--drop", "nr"]),
        ("person", ["--cluster", "person"]),
    ],
)
def test_compare_scores_new_people(run, name, flags):
    panel(0, name=name).to_csv("panel.csv", index=False)
    result = run("compare", "panel.csv", "--target", "y", "--models", "linear,boosting", "--json", *flags)
    assert result["holds_for"] == f"new groups (by {name})"
    assert error_of(result, "boosting") > 0.9 * error_of(result, "linear")


def test_a_random_term_is_scored_on_new_groups(run):
    panel(0).to_csv("panel.csv", index=False)
    run("fit", "panel.csv", "--formula", "y ~ a + (1 | person)", "--report", "report.html")
    page = Path("report.html").read_text()
    assert "hold for new groups (by person)" in page
    assert float(re.search(r"was ([\d.]+) levels off", page)[1]) > 1.8


def test_copies_share_a_fold(run):
    once = panel(0, 400).drop_duplicates("person").drop(columns="person")
    pd.concat([once] * 4).sample(frac=1, random_state=0).to_csv("often.csv", index=False)
    result = run("compare", "often.csv", "--target", "y", "--models", "boosting", "--json")
    assert result["holds_for"] == "new rows"
    assert error_of(result, "boosting") > 0.85 * error_of(result, "no features")


@pytest.mark.parametrize("flags", [[], ["--drop", "day"], ["--time", "day"]])
def test_rows_in_date_order_are_scored_on_the_latest(run, flags):
    rng, days = np.random.default_rng(0), np.arange(1000)
    x = rng.normal(size=1000)
    y = np.digitize(np.where(days < 700, 9 * x, 0) + rng.normal(size=1000), [-1, 0, 1])
    data = pd.DataFrame({"day": pd.to_datetime(days + 19_000, unit="D"), "x": x, "y": y})
    (data.sample(frac=1, random_state=0) if "--time" in flags else data).to_csv("days.csv", index=False)
    result = run("compare", "days.csv", "--target", "y", "--models", "linear", "--json", *flags)
    assert (result["holds_for"], result["n_rows"]) == ("later dates (by day)", 300)
    assert error_of(result, "linear") > 1


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_intervals_and_kappa_use_every_row_and_hold_for_new_people(run, model):
    panel(0).to_csv("panel.csv", index=False)
    (new := panel(1, 600)).to_csv("new.csv", index=False)
    flags = ["--group", "person", "--coverage", 0.7, "--decode", "kappa", "--save", "m.ord", "--json"]
    fitted = run("fit", "panel.csv", "--target", "y", "--model", model, *flags)
    assert (fitted["n_rows"], fitted["holds_for"]) == (900, "new groups (by person)")
    run("predict", "m.ord", "new.csv", "--interval", "-o", "out.csv")
    out, truth = pd.read_csv("out.csv"), new.y.to_numpy()
    assert 0.63 < ((out.low <= truth) & (truth <= out.high)).mean() < 0.8
    kappas = [
        run("evaluate", "m.ord", "new.csv", "--json", "--decode", rule)["quadratic_kappa"]
        for rule in ("kappa", "median")
    ]
    assert metrics.quadratic_kappa(truth, out.prediction) == pytest.approx(kappas[0])
    assert kappas[0] > kappas[1]
    if model == "boosting":
        assert (ordinate.load("m.ord").model.predict(new, "kappa") == out.prediction).all()


def test_free_text_goes_to_the_learners(run):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    text = [
        f"It was {['bad', 'fair', 'great'][rank]},  said guest number {place}" for place, rank in enumerate(y)
    ]
    pd.DataFrame({"review": text, "x": rng.normal(size=300), "y": y}).to_csv("reviews.csv", index=False)
    assert list(run("fit", "reviews.csv", "--target", "y", "--json")["coefficients"]) == ["x"]
    result = run("compare", "reviews.csv", "--target", "y", "--models", "linear,boosting", "--json")
    assert error_of(result, "boosting") < 0.05 < error_of(result, "linear")
    run("fit", "reviews.csv", "--target", "y", "--model", "boosting", "--save", "m.ord")
    assert run("evaluate", "m.ord", "reviews.csv", "--json")["accuracy"] > 0.95


def test_group_is_not_taken_for_cluster(run):
    assert "--cluster" in run("fit", "wine.csv", "--formula", "rating ~ temp", "--group", "judge", fails=True)


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_the_report_scores_the_rule_that_is_saved(run, model):
    panel(0).to_csv("panel.csv", index=False)
    run(
        "fit",
        "panel.csv",
        "--target",
        "y",
        "--group",
        "person",
        "--model",
        model,
        "--decode",
        "kappa",
        "--report",
        "r.html",
    )
    page = re.sub("<[^>]*>", " ", Path("r.html").read_text())
    assert (
        re.search(r"quadratic kappa \(higher\)\s+([\d.]+)", page)[1]
        == re.search(r"which is about ([\d.]+)", page)[1]
    )


def test_a_dropped_column_that_cannot_be_read_does_not_hide_the_identifier(run):
    panel(0).assign(slip=[*range(899), "many"]).to_csv("panel.csv", index=False)
    result = run(
        "compare", "panel.csv", "--target", "y", "--drop", "slip,person", "--models", "linear", "--json"
    )
    assert result["holds_for"] == "new groups (by person)"
