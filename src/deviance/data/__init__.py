"""Files and frames to typed columns behind a Source."""
