"""A fit as plain data."""
