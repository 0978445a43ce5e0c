skiff_add_operators(
  adaptive_updates.cc
  bookkeeping.cc
  collectives.cc
  kernels.cu
  metrics.cc
  norms.cc
  random.cc
  update.cc
  updates.cc
  SIMD optimizer_simd.cc)
