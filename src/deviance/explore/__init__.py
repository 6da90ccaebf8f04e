"""Summaries of data."""
