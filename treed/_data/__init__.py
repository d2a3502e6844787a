"""From the user's table to checked arrays: roles, bins, the response and weights."""
