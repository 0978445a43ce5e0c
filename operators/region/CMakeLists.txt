skiff_add_operators(
  boxes.cc
  fast_separable.cc
  gpu_separable.cc
  kernels.cu
  prroi_pool.cc
  region_pool.cc
  warp.cc)
