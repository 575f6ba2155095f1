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
from ordinate.partitioned import graph, source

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


if __name__ == "__main__":
    whole = pd.concat(map(part, range(10)), ignore_index=True)
    in_memory = seconds(partial(ordinate.fit, "y ~ .", whole), 3) / len(whole)
    del whole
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
        ordinate.fit("y ~ .", dask.dataframe.read_parquet(f"{folder}/00[01].parquet"))
        print(f"In memory: {in_memory * 1e9:.0f} ns a row.\n")
        print(
            "| rows | fit | passes | reading, a pass | ns a row | less reading, over in-memory | slowest pass | bytes out, back | worker peak |"
        )
        print("|---|---|---|---|---|---|---|---|---|")
        for count in (10, 100):
            frame, rows = (
                dask.dataframe.read_parquet([f"{folder}/{seed:03}.parquet" for seed in range(count)]),
                count * PART,
            )
            reading = seconds(graph.total(len, frame.to_delayed()).compute, 2)
            passes.clear()
            start = time.perf_counter()
            ordinate.fit("y ~ .", frame).coefficients()
            # The survey and the sample each read the data too.
            elapsed, reads, (slowest, sent, returned) = (
                time.perf_counter() - start,
                len(passes) + 2,
                np.max(passes, 0),
            )
            peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values()) / 1024
            print(
                f"| {rows:,} | {elapsed:.1f} s | {reads} | {reading:.1f} s | {elapsed / rows * 1e9:.0f} | "
                f"{(elapsed - reads * reading) / rows / in_memory:.1f}x | {slowest:.1f} s | {sent:,.0f}, {returned:,.0f} | {peak:.0f} MB |"
            )
