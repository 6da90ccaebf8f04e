"""Families and solvers; arrays only."""
