"""Runs every Python block of the manual, page by page, unless a comment above it says why not."""

import re
import shlex
from pathlib import Path

import pytest

from ordinate.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?```python\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:::lightning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for excuse, code in BLOCK.findall(page.read_text("utf-8")):
        compiled = compile(code, page.name, "exec")
        if not excuse:
            exec(compiled, namespace)


@pytest.mark.filterwarnings("default::ordinate.OrdinateWarning")
def test_the_readmes_first_command(tmp_path, monkeypatch, capsys):
    arguments = shlex.split(
        re.search(
            r"^\./run ordinate (.*?)\n(?!\s)",
            (ROOT / "README.md").read_text("utf-8").replace("\\\n", ""),
            re.M,
        )[1]
    )
    monkeypatch.chdir(tmp_path)
    assert main([str(ROOT / word) if word.startswith("src/") else word for word in arguments]) == 0
    assert "Coefficients" in capsys.readouterr().out
    assert "Calibration" in (tmp_path / "report.html").read_text("utf-8")
