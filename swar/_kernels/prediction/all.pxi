# The kernels that apply fitted trees to rows, in dependency order.
include "binning.pxi"
include "routing.pxi"
include "averaging.pxi"
include "pairs.pxi"
include "partitions.pxi"
