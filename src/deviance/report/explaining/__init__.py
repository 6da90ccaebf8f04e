"""The parts of an explanation: what to compare, by how much the model differs, and what to beware of."""
