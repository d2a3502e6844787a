"""Judging a model of any kind on rows: its scores, their plots, and the page that has them all."""
