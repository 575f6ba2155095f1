import subprocess
import sys
from pathlib import Path

import pytest

import ordinate


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from ordinate import *", {"torch", "lightgbm", "dask", "matplotlib"}),
        (
            "import ordinate; ordinate.OrdinalEnsemble().fit([[1], [2]] * 9, [0, 1] * 9).predict([[1]])",
            {"torch"},
        ),
        ("import ordinate.nn", {"pandas", "sklearn"}),
    ],
)
def test_imports_stay_light(statement, unwanted):
    code = f"{statement}; import sys; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_only_the_lazy_public_names_are_imported_by_a_string():
    """import-linter cannot see such an import."""
    root = Path(ordinate.__file__).parent
    assert [path for path in root.rglob("*.py") if "import_module" in path.read_text("utf-8")] == [
        root / "__init__.py"
    ]
