"""A fit to 5 and 50 million rows x 20 columns of Parquet, on two local workers. It needs 5 GB of disk."""

import pickle
import resource
import tempfile
import time
from functools import partial

import dask.dataframe
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from linear import seconds

import ordinate
from ordinate.partitioned import graph
from ordinate.solver import partitioned_rows as source

PART, COLUMNS = 500_000, 20


def part(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((COLUMNS, PART), np.float32).T
    y = np.digitize(X @ np.linspace(-0.5, 0.5, COLUMNS) + rng.logistic(size=PART), [-2, -0.5, 0.5, 2])
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def write(folder, seed):
    part(seed).to_parquet(f"{folder}/{seed:03}.parquet", use_dictionary=False, compression=None)


def record_passes(log):
    original = source.PartitionedRows.total

    def total(self, function, margins=2):
        start, result = time.perf_counter(), original(self, function, margins)
        if len(self.parts) > 1:
            log.append((time.perf_counter() - start, len(pickle.dumps(function)), len(pickle.dumps(result))))
        return result

    source.PartitionedRows.total = total


def timed(call):
    # Time enough for the workers to drop the last run's results.
    time.sleep(1)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def on_cluster(folder, client, count, passes):
    frame = dask.dataframe.read_parquet([f"{folder}/{seed:03}.parquet" for seed in range(count)])
    reading = timed(lambda: graph.total(len, frame.to_delayed()).compute())
    passes.clear()
    elapsed = timed(lambda: ordinate.fit("y ~ .", frame).coefficients())
    peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values()) / 1024
    # The inventory and the sample each read the data too.
    return count * PART, elapsed, len(passes) + 2, reading, *np.max(passes, 0), peak


if __name__ == "__main__":
    record_passes(passes := [])
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": "2GB",
        "threads_per_worker": 1,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        client.gather(client.map(partial(write, folder), range(100)))
        results = [on_cluster(folder, client, count, passes) for count in (4, 10, 100)][1:]
    whole = pd.concat(map(part, range(10)), ignore_index=True)
    in_memory = seconds(partial(ordinate.fit, "y ~ .", whole), 3) / len(whole)
    print(f"In memory: {in_memory * 1e9:.0f} ns a row.\n")
    print(
        "| rows | fit | passes | reading alone | slowest pass | ns a row | less reading, over in-memory | bytes out, back | worker peak |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for rows, elapsed, reads, reading, slowest, sent, returned, peak in results:
        print(
            f"| {rows:,} | {elapsed:.1f} s | {reads} | {reading:.1f} s | {slowest:.1f} s | {elapsed / rows * 1e9:.0f} | "
            f"{(elapsed - reads * reading) / rows / in_memory:.1f}x | {sent:,.0f}, {returned:,.0f} | {peak:.0f} MB |"
        )
