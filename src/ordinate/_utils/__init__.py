"""Plumbing that knows nothing of ordinal data."""
