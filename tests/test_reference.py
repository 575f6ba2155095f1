"""The API reference shows every public name, and each says what it takes and gives."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ordinate
from ordinate import datasets, imbalance, metrics, nn, plots, targets
from ordinate.nn import metrics as metric_modules


def public_callables():
    """Ours by name: functions, classes, and the methods of those, inherited ones too."""
    for module in (ordinate, datasets, imbalance, metrics, nn, metric_modules, plots, targets):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield name, value
            for method, function in (
                inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else ()
            ):
                if not method.startswith(("_", "extra_repr")) and str(
                    getattr(function, "__module__", "")
                ).startswith("ordinate"):
                    yield f"{name}.{method}", function


PUBLIC = dict(public_callables())


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if inspect.isroutine(value)])
def test_a_public_function_documents_and_types_its_arguments(name):
    text, signature = inspect.getdoc(PUBLIC[name]) or "", inspect.signature(PUBLIC[name])
    arguments = [argument for argument in signature.parameters.values() if argument.name != "self"]
    assert text
    assert [
        argument.name for argument in arguments if str(argument.annotation) in ("Any", "typing.Any")
    ] == []
    assert not arguments or "Parameters\n" in text
    assert "Returns\n" in text or str(signature.return_annotation) in ("None", "Self", "typing.Self")


def test_the_built_reference_shows_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    anchors = re.findall(r'id="(ordinate[\w.]+)"', (tmp_path / "reference" / "index.html").read_text("utf-8"))
    assert [name for name in PUBLIC if not any(anchor.endswith(f".{name}") for anchor in anchors)] == []
