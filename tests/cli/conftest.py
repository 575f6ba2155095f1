import json
import warnings

import pytest
from tables import WINE

import ordinate
from ordinate.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    WINE.to_csv("wine.csv", index=False)

    def run(*arguments, fails=False):
        with warnings.catch_warnings(action="default", category=ordinate.OrdinateWarning):
            status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert bool(status) == fails, err
        return err if fails else json.loads(out) if "--json" in arguments else out

    return run
