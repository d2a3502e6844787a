"""Sampled trees in a model file."""
