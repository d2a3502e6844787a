include "_kernels/simd/level.pxi"
include "_kernels/rules/all.pxi"
include "_kernels/trees/all.pxi"
include "_kernels/prediction/all.pxi"
