"""Terms and columns to numbers."""
