skiff_add_operators(
  collectives.cc
  kernels.cu
  norms.cc
  random.cc
  updates.cc
  SIMD optimizer_simd.cc)
