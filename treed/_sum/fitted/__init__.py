"""A fitted sum, and what is computed from it at new rows."""
