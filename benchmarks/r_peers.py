"""Times R calls on the same data, if Rscript is on the path."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np


@cache
def rscript_with(packages):
    """The first on the path that has them all. Some do not install side by side."""
    for folder in os.get_exec_path():
        if rscript := shutil.which("Rscript", path=folder):
            code = "; ".join(f"loadNamespace('{name}')" for name in packages)
            if not subprocess.run([rscript, "-e", code], capture_output=True).returncode:
                return rscript
    return None


def r_numbers(frame, code, packages, limit=None):
    """What this R code prints, where `d` is this numeric frame. None without such an R."""
    if not (rscript := rscript_with(packages)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        frame.to_numpy(float).T.tofile(Path(folder) / "data")
        names = ", ".join(f'"{name}"' for name in frame.columns)
        script = f"""
            suppressMessages({{{"; ".join(f"library({name})" for name in packages)}}})
            d <- as.data.frame(matrix(readBin("data", "double", {frame.size}), {len(frame)}))
            names(d) <- c({names})
            {code}
        """
        (Path(folder) / "script.R").write_text(script)
        output = subprocess.check_output([rscript, "script.R"], cwd=folder, text=True, timeout=limit)
    return np.array(output.replace("NA", "nan").split(), float)


def r_seconds(frame, calls, setup="", repeats=3, packages=("ordinal", "rms"), limit=None):
    """The best time of each R expression, where `d$y` is ordered."""
    code = f"""d$y <- ordered(d$y); {setup}
        seconds <- function(f) {{ start <- Sys.time(); f(); as.numeric(Sys.time() - start, units = "secs") }}
    """
    for call in calls.values():
        code += f"cat(min(replicate({repeats}, seconds(function() {{ {call} }}))), '')\n"
    found = r_numbers(frame, code, packages, limit)
    return dict.fromkeys(calls, np.nan) if found is None else dict(zip(calls, found, strict=True))
