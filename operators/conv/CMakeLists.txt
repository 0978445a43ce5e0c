skiff_add_operators(
  conv.cc
  conv3d.cc
  conv_grad.cc
  cudnn_conv.cc
  deformable_conv.cc
  depthwise_conv.cc
  fast_conv.cc
  filter_grad.cc
  gemm_conv.cc
  gpu_conv.cc
  kernels.cu
  methods.cc
  padding.cc
  transposed_conv.cc
  windows.cc winograd_conv.cc
  winograd_filter_grad.cc
  winograd_guard.cc)
