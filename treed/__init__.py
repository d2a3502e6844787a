"""Bayesian treed generalized linear models."""
