"""Recipes, and the fits that they make."""
