"""Each module takes from a fit what some of its figures need. `suited_to` says which those are."""
