"""Figures from plain arrays and frames. Only `kinds` and `words` can be imported without matplotlib."""
