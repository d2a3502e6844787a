# The rules kernels, in dependency order.

include "basics.pxi"
include "selection.pxi"
include "rows.pxi"
include "formula.pxi"
include "neighbours.pxi"
include "itemsets.pxi"
include "votes.pxi"
include "shortlist.pxi"
include "scatter.pxi"
include "screen.pxi"
include "ranking.pxi"
include "explanation.pxi"
