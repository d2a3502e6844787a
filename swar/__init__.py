"""Top-N recommendations from similarity-weighted association rules."""
