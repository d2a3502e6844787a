"""Plots. Each takes `ax=None` where one Axes does, and returns the Axes."""
