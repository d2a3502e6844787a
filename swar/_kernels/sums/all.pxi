# The kernels of sums of trees, in dependency order.

include "numerics.pxi"
include "tree.pxi"
include "prior.pxi"
include "rows.pxi"
include "leaves.pxi"
include "moves.pxi"
include "tip_move.pxi"
include "regrouping.pxi"
include "effects.pxi"
include "chain.pxi"
include "regions.pxi"
