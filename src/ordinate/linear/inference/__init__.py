"""Tests, intervals, effects and diagnostics of a fitted formula model."""
