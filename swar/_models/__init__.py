"""The recommenders, their options and their files."""
