"""The rating table: choosing its bands, fitting its factors, its sheet and its SQL."""
