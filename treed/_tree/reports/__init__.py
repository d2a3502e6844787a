"""Sampled trees as tables, text and SQL."""
