# The trees kernels, in dependency order.
