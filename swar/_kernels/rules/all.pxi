# The rules kernels, in dependency order.
