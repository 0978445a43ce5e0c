skiff_add_operators(
  affine_grid.cc
  derivative.cc
  fast_sampler.cc
  gpu_sampler.cc
  grid_sampler.cc
  kernels.cu)
