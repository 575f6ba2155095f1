"""The command on a CSV of 1,000,000 rows and 20 columns, start-up included; and `predict` on three times that."""

import os
import subprocess
import sys
import tempfile
import time

MAKE = """
import sys, pyarrow, pyarrow.csv, pandas
sys.path.insert(0, {folder!r})
from linear import as_frame, simulate
frame = as_frame(*simulate(1_000_000, 19, 5)).round(5)
frame["x0"] = pandas.cut(frame.x0, [-9, -1, 0, 1, 9], labels=list("abcd")).astype(str)
table = pyarrow.table(frame)
pyarrow.csv.write_csv(table, "data.csv")
pyarrow.csv.write_csv(pyarrow.concat_tables([table] * 3), "triple.csv")
"""


def measure(arguments):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "ordinate", *arguments.split()], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert not status
    return time.perf_counter() - start, usage.ru_maxrss / 1024


script = MAKE.format(folder=os.path.dirname(os.path.abspath(__file__)))
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    # In a process of its own, as a child would inherit this one's peak memory.
    subprocess.check_call([sys.executable, "-c", script])
    print(
        f"| command ({os.path.getsize('data.csv') / 1e6:.0f} MB file) | seconds | peak memory |\n|---|---|---|"
    )
    for arguments in (
        "--help",
        "fit data.csv --target y --save model.ord",
        "predict model.ord data.csv -o out.csv",
        "predict model.ord triple.csv -o out.csv",
        "evaluate model.ord data.csv",
    ):
        seconds, memory = min(measure(arguments) for _ in range(3))
        print(f"| `{arguments}` | {seconds:.2f} | {memory:.0f} MB |", flush=True)
