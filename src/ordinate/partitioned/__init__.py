"""Dask's partitions as tasks, sums over them, and lazy predictions."""
