"""Flexible learners for tables: boosting, a network, Frank and Hall's method, and their ensemble."""
