"""Resampling, and the validation, comparison and tuning of fits."""
