"""The data and the experiments of Letham (2013)."""
