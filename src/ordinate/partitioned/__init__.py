"""Exact fits, lazy predictions and metrics on Dask. The solver is the in-memory one; only its sums run here."""
