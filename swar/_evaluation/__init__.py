"""Splits, metrics, comparisons and plots."""
