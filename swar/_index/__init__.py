"""The arrays that the kernels read, and their making from a log."""
