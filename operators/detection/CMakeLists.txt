skiff_add_operators(
  anchors.cc
  box_coder.cc
  fpn.cc
  images.cc
  kernels.cu
  nms.cc
  proposals.cc)
