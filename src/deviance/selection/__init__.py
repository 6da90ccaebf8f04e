"""Choosing terms: stepwise and best subsets."""
