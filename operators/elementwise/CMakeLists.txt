skiff_add_operators(
  activation.cc
  binary.cc
  broadcast.cc
  calibration.cc
  cast.cc
  dropout.cc
  fake_quantize.cc
  kernels.cu
  logic.cc
  math.cc
  nonlinear.cc
  pairings.cc
  quantize.cc
  scale.cc
  sum.cc
  SIMD math_simd.cc)
