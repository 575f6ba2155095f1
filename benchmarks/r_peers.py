"""Times R calls on the same data, if Rscript is on the path."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def r_seconds(frame, calls, setup="", repeats=3):
    """The best time of each R expression, where `d` is this numeric frame and `d$y` is ordered."""
    if not shutil.which("Rscript"):
        return dict.fromkeys(calls, np.nan)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_numpy(float).T.tofile(Path(folder) / "data")
        names = ", ".join(f'"{name}"' for name in frame.columns)
        script = f"""
            suppressMessages({{library(ordinal); library(rms)}})
            d <- as.data.frame(matrix(readBin("data", "double", {frame.size}), {len(frame)}))
            names(d) <- c({names}); d$y <- ordered(d$y); {setup}
            seconds <- function(f) {{ start <- Sys.time(); f(); as.numeric(Sys.time() - start, units = "secs") }}
        """
        for call in calls.values():
            script += f"cat(min(replicate({repeats}, seconds(function() {{ {call} }}))), '')\n"
        (Path(folder) / "script.R").write_text(script)
        output = subprocess.check_output(["Rscript", "script.R"], cwd=folder, text=True)
    return dict(zip(calls, map(float, output.split()), strict=True))
