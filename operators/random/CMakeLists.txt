skiff_add_operators(
  from_uniform.cc
  kernels.cu
  samplers.cc)
