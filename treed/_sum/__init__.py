"""Sums of trees: their sampler, their terms, the rating table and the estimators."""
