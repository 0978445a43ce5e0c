skiff_add_operators(
  axes.cc
  fused_attrs.cc
  kernels.cu
  reduce.cc
  strided_copy.cc
  terms.cc
  walk.cc)
