"""A fitted sum as tables, text and plots."""
