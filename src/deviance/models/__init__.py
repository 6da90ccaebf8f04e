"""The public fitters and model classes."""
