"""Intervals, tests and diagnostics of a fit."""
