"""Errors and threads."""
