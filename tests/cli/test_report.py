import html
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from tables import FIT, jobs, simulate, wine


def sections():
    """Each heading's first word, with its text and how many figures it has."""
    parts = Path("report.html").read_text("utf-8").split("<h2>")[1:]
    texts = [" ".join(html.unescape(re.sub(r"<.*?>", " ", part)).split()) for part in parts]
    assert not re.search(r"\bnan\b", " ".join(texts))
    return {text.split()[0]: (text, part.count("<img")) for text, part in zip(texts, parts, strict=True)}


def test_the_report_states_the_effect_that_r_gives(run):
    run(*FIT, "--report", "report.html")
    found = sections()
    # From clm: the cut above "faint" is 1.2508, and the slopes are 2.5031 and 1.5278. Half the bottles had contact.
    scores = np.array([0, 1.5278]) - 1.2508
    points = 100 * (expit(scores + 2.5031) - expit(scores)).mean()
    assert (
        f"With temp warm, rather than cold, the chance is {points:.1f} points higher" in found["Effects"][0]
    )
    assert "On 72 rows that the model had not seen" in found["Held-out"][0]
    assert [found[name][1] for name in ("Effects", "Proportional", "Held-out", "Calibration")] == [3, 1, 1, 1]


@pytest.mark.parametrize(
    ("flags", "effects", "odds", "figures"),
    [
        (["--formula", "y ~ 1"], "has no predictors", "nothing to test", 2),
        (
            ["--formula", "y ~ when + rare + copy + x"],
            "the data give no finite estimate",
            "skips separation",
            7,
        ),
        (["--formula", "x ~ when"], "there is no clear difference", "no evidence", 2),
        (
            ["--formula", "y ~ bs(x, df=4) * g", "--family", "sequential", "--cluster", "site"],
            "With g b, rather than a",
            "Run it on that model",
            5,
        ),
        (["--target", "y", "--alpha", "0.1"], "g makes little difference", "Refit with --alpha 0 for", 2),
        (
            ["--formula", "y ~ when", "--nominal", "~ g", "--scale", "~ x", "--sampling-weights", "site"],
            "With g b, rather than a",
            "Run it on that model",
            6,
        ),
    ],
)
def test_awkward_models_get_every_section_that_applies(run, flags, effects, odds, figures):
    X, y = simulate(150, 1)
    data = pd.DataFrame(
        {"x": X[:, 0], "copy": 2 * X[:, 0], "g": ["a", "b"] * 75, "site": np.arange(150) % 30 + 1, "y": y}
    )
    data = data.assign(when=pd.date_range("2024-01-01", periods=150), rare=(data.y == 3) & (data.index < 20))
    data.assign(g=data.g.mask(data.index == 5)).to_csv("data.csv", index=False)
    run("fit", "data.csv", *flags, "--report", "report.html")
    found = sections()
    assert effects in found["Effects"][0]
    assert odds in found["Proportional"][0]
    assert re.search(
        r"(?s)On 45 rows that the model had not.*later dates|On 1\d\d rows.*new (rows|groups)",
        found["Held-out"][0],
    )
    assert sum(count for _, count in found.values()) == figures


def test_one_treated_cluster_is_not_called_an_effect(run):
    wine.assign(first=(wine.judge == 1) * 1).to_csv("data.csv", index=False)
    run(
        "fit",
        "data.csv",
        "--formula",
        "rating ~ temp + first",
        "--cluster",
        "judge",
        "--report",
        "report.html",
    )
    assert "one cluster or group holds nearly all of the evidence" in sections()["Effects"][0]


def test_a_learners_report_ranks_its_columns_on_held_out_rows(run):
    jobs[["duration", "compounds", "day"]][::3].to_parquet("jobs.parquet")
    run("fit", "jobs.parquet", "--target", "duration", "--model", "boosting", "--report", "report.html")
    found = sections()
    assert found["Effects"][0].index("compounds") < found["Effects"][0].index(" day")
    assert "On 1,444 rows that the model had not seen" in found["Held-out"][0]
    assert "Shuffling compounds" in found["Effects"][0]


@pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs chromium and chromedriver"
)
def test_the_report_in_a_browser(run, tmp_path):
    from selenium import webdriver

    run(*FIT, "--report", "report.html")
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
        assert browser.execute_script(
            "return document.images.length >= 5 && [...document.images].every(i => i.naturalWidth)"
        )
        assert not browser.execute_script("return performance.getEntriesByType('resource').length")
        text = browser.find_element("tag name", "body").text
    for part in (
        "The data",
        "With temp warm, rather than cold",
        "Proportional odds",
        "Held-out performance",
        "Calibration",
    ):
        assert part in text
