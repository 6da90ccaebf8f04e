"""Steps that learn from training rows and replay on new ones."""
