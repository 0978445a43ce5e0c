skiff_add_operators(
  activation.cc
  binary.cc
  broadcast.cc
  cast.cc
  dropout.cc
  kernels.cu
  logic.cc
  math.cc
  nonlinear.cc
  pairings.cc
  quantize.cc
  scale.cc
  sum.cc
  SIMD math_simd.cc)
