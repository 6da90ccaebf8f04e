"""Growing, pruning and descending trees, alone or in a forest."""
