"""The linear ordinal model: its likelihood, solver, front doors and inference."""
