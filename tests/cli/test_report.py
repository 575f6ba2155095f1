import html
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.special import expit
from tables import FIT, jobs, simulate, wine

import ordinate
from ordinate.datasets import path_of

EXPORTS = Path(__file__).parents[1] / "exports"
CLEAN = pd.read_csv(EXPORTS / "clean.csv")
AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


@pytest.fixture
def report(run):
    def report(*arguments):
        """The text before the technical section, and that of it."""
        run("fit", *arguments, "--report", "report.html")
        body = Path("report.html").read_text("utf-8").partition("<body>")[2]
        text = " ".join(html.unescape(re.sub(r"<.*?>", " ", body)).split())
        assert not re.search(r"\bnan\b| --[a-z]", text)
        return text.split("Technical details")

    return report


def test_the_report_states_the_effect_that_r_gives(report):
    front, back = report(*FIT[1:])
    # From clm: the cut above "mild" is 3.4669, and the slopes are 2.5031 and 1.5278. Half the bottles had contact.
    cold, warm = (expit(np.array([0, 1.5278]) - 3.4669 + shift).mean() for shift in (0, 2.5031))
    assert f"from {cold:.0%} to {warm:.0%} between “cold” and “warm”" in front
    assert "26% had “strong” or “harsh” for rating" in front
    assert "On 72 rows that it had not seen" in front
    assert "Proportional odds" in back


@pytest.mark.parametrize("name", ["qualtrics-words.csv", "labelled.sav", "google-forms.csv"])
def test_every_number_is_the_models(report, name):
    front = report(EXPORTS / name, "--target", "I would recommend this shop to a friend")[0]
    used = CLEAN.dropna()
    model = ordinate.fit("recommend ~ .", used)

    def agreeing(staff):
        return f"{model.predict_distribution(used.assign(staff=staff)).exceedance[:, 2].mean():.0%}"

    assert f"{(used.recommend > 3).mean():.0%} answered “Agree” or “Strongly agree”" in front
    assert (
        f"closer to “Strongly agree” goes with a rise from {agreeing(used.staff)} to {agreeing((used.staff + 1).clip(1, 5))}"
        in front
    )
    assert " ".join(f"{label} {agreeing(step)}" for step, label in enumerate(AGREEMENT, 1)) in front
    assert f"The staff were helpful {model.drivers().loc['staff', 'share']:.0%}" in front
    assert "205 responses. Another 35 were left out" in front
    assert "2 of the 4 questions have a clear link" in front
    assert "hold for new rows" in front


@pytest.mark.parametrize("reversed_", [["recommend"], ["staff"], ["recommend", "staff", "price"]])
@pytest.mark.parametrize("shown", [range(5), (0, 4)], ids=["all labelled", "ends labelled"])
def test_a_reversed_scale_reads_the_right_way_round(report, reversed_, shown):
    def numbers(backwards):
        labels = {
            name: {(5 - at if name in backwards else at + 1): AGREEMENT[at] for at in shown}
            for name in ("recommend", "staff", "price")
        }
        pyreadstat.write_sav(
            CLEAN.assign(**{name: 6 - CLEAN[name] for name in backwards}),
            "s.sav",
            variable_value_labels=labels,
        )
        front = report("s.sav", "--target", "recommend")[0]
        return re.findall(r"\d+% answered|closer to .*?\)|Strongly \w+:? \d+%", front)

    assert len(forwards := numbers([])) > 6
    assert numbers(reversed_) == forwards


def test_shares_are_weighted(report):
    used = CLEAN.dropna().assign(w=lambda table: 1 + 2 * (table.recommend > 3))
    used.to_csv("s.csv", index=False)
    share = np.average(used.recommend > 3, weights=used.w)
    front = report("s.csv", "--target", "recommend", "--sampling-weights", "w")[0]
    assert f"205 rows in s.csv, weighted by w. {share:.0%} had 4 or 5 for recommend" in front
    assert (
        f"from {used.w.sum()} observations"
        in report("s.csv", "--target", "recommend", "--frequency-weights", "w")[0]
    )


@pytest.mark.parametrize("seed", range(3))
def test_fifty_columns_of_noise_get_no_claim(report, seed):
    pd.DataFrame(np.random.default_rng(seed).integers(1, 6, (400, 51))).add_prefix("q").to_csv(
        "s.csv", index=False
    )
    front = report("s.csv", "--target", "q0")[0]
    assert front.index("no better than no model") < front.index("%")
    assert "No column has a clear link" in front
    assert "goes with a" not in front


def test_a_handful_of_people_get_no_claim(report):
    used = CLEAN.dropna()
    few = used.query("recommend == 5").nsmallest(6, "staff").index
    used.assign(member=used.index.isin(few) * 1, club=np.where(used.index.isin(few), "chess", "none")).to_csv(
        "s.csv", index=False
    )
    for other in ("member", "club"):
        assert (
            "2 of the 5 columns have a clear link"
            in report("s.csv", "--target", "recommend", "--drop", other)[0]
        )


@pytest.mark.parametrize(
    ("flags", "finding", "odds"),
    [
        (["--formula", "y ~ 1"], "has no predictors", "nothing to test"),
        (["--formula", "y ~ when + rare + copy + x"], "a clear link of its own", "separation"),
        (["--formula", "y ~ when + rare + x"], "one standard deviation", "separation"),
        (["--formula", "x ~ when"], "No column has a clear link", "no evidence"),
        (
            ["--formula", "y ~ bs(x, df=4) * g", "--family", "sequential", "--cluster", "site"],
            "most is “x”",
            "cumulative",
        ),
        (["--target", "y", "--alpha", "0.1"], "too little to rely on", "penalised"),
        (
            ["--formula", "y ~ x", "--nominal", "~ g", "--scale", "~ x", "--sampling-weights", "site"],
            "most is “x”",
            "nominal",
        ),
        (["--formula", "y ~ x + (1 | site)"], "goes with a rise", "chi-square"),
    ],
)
def test_awkward_models_get_every_section_that_applies(report, flags, finding, odds):
    X = simulate(150, 1)[0]
    y = np.digitize(1.5 * X[:, 0] + np.random.default_rng(1).logistic(size=150), [-1.5, 0, 1.5])
    data = pd.DataFrame(
        {"x": X[:, 0], "copy": 2 * X[:, 0], "g": ["a", "b"] * 75, "site": np.arange(150) % 30 + 1, "y": y}
    )
    data = data.assign(when=pd.date_range("2024-01-01", periods=150), rare=(data.y == 3) & (data.index < 20))
    data.assign(g=data.g.mask(data.index == 5)).to_csv("data.csv", index=False)
    front, back = report("data.csv", *flags)
    assert finding in front
    assert odds in back.partition("Proportional odds")[2]
    assert re.search(r"On 45 rows that it had not.*later dates|On 1\d\d rows.*new (rows|groups)", front)


def test_one_treated_cluster_is_not_called_an_effect(report):
    pd.concat([wine] * 3).assign(first=lambda table: (table.judge == 7) * 1).to_csv("data.csv", index=False)
    assert (
        "1 of the 2 columns has a clear link"
        in report("data.csv", "--formula", "rating ~ temp + first", "--cluster", "judge")[0]
    )


def test_a_learners_report_ranks_its_columns_on_held_out_rows(report):
    jobs[["duration", "compounds", "day"]][::3].to_parquet("jobs.parquet")
    front = report("jobs.parquet", "--target", "duration", "--model", "boosting")[0]
    assert "What matters most is “compounds”" in front
    assert "On 1,444 rows that it had not seen" in front


@pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs chromium and chromedriver"
)
def test_the_report_in_a_browser(run, tmp_path):
    from selenium import webdriver

    run("fit", path_of("flying_survey"), "--target", "recline_rude", "--report", "report.html")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-quic",
        "disable-background-networking",
        "disable-component-update",
    ):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((tmp_path / "report.html").as_uri())
        for width in (1280, 360):
            browser.execute_cdp_cmd(
                "Emulation.setDeviceMetricsOverride",
                {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False},
            )
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            clipped = "return [...document.querySelectorAll('.bar > span')].some(e => e.scrollWidth > e.clientWidth + 1)"
            assert not browser.execute_script(clipped)
        assert browser.execute_script(
            "return document.images.length && [...document.images].every(i => i.naturalWidth)"
        )
        assert not browser.execute_script("return performance.getEntriesByType('resource').length")
        text = browser.find_element("tag name", "body").text
    assert "have any obligation to the person sitting behind them?" in text.partition("Technical details")[0]


def test_a_headline_that_missing_answers_move_says_so(report):
    table = CLEAN.dropna().assign(age=lambda table: table.age.mask((table.recommend < 3) & (table.age > 40)))
    table.to_csv("s.csv", index=False)
    assert (
        f"Counting the others too, it is {(table.recommend > 3).mean():.0%}."
        in report("s.csv", "--target", "recommend")[0]
    )


def test_the_middle_is_the_scales_whatever_was_chosen(report):
    CLEAN.assign(recommend=CLEAN.recommend.clip(lower=3)).to_csv("s.csv", index=False)
    assert "had 4 or 5 for recommend" in report("s.csv", "--target", "recommend")[0]


def test_a_link_that_rises_and_falls_is_not_called_absent(report):
    rng = np.random.default_rng(0)
    warmth = rng.integers(1, 6, 600)
    y = 1 + np.digitize(1.5 - 0.8 * (warmth - 3) ** 2 + rng.logistic(size=600), [-2, -1, 0, 1])
    pd.DataFrame({"y": y, "warmth": warmth}).to_csv("s.csv", index=False)
    front = report("s.csv", "--target", "y")[0]
    assert f"highest at “3”, {(y[warmth == 3] > 3).mean():.0%}" in front
    assert "No column" not in front
