skiff_add_operators(
  arg_max_cumsum.cc
  distances.cc
  kernels.cu
  reduce.cc
  reduce_max.cc
  scans.cc
  SIMD extremes_simd.cc)
