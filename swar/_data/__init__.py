"""Ids, times and the log, from frames, matrices and files."""
