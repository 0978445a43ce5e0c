skiff_add_operators(
  arg_max_cumsum.cc
  kernels.cu
  reduce.cc
  reduce_max.cc
  SIMD extremes_simd.cc)
