skiff_add_operators(
  kernels.cu
  special.cc)
