skiff_add_operators(
  fast_pool.cc
  interpolate.cc
  kernels.cu
  pool.cc
  pool3d.cc
  prelu.cc)
