# The Highway kernels, each compiled once per instruction set.
set(simd_sources
  cpu/adjoint.cc
  cpu/copy.cc
  cpu/depthwise.cc
  cpu/elementwise.cc
  cpu/gemm.cc
  cpu/normalize.cc
  cpu/optimizer.cc
  cpu/pool.cc
  cpu/reduce.cc
  cpu/sample.cc
  cpu/winograd.cc)

skiff_add_layer(skiff_operators
  ${simd_sources}
  builtin_ops.cc
  layers.cc
  common/axes.cc
  common/epilogue.cc
  common/gemm_driver.cc
  common/reduce.cc
  common/strided_copy.cc
  common/walk.cc
  control/control.cc
  conv/conv.cc
  conv/conv_grad.cc
  conv/depthwise_conv.cc
  conv/fast_conv.cc
  conv/filter_grad.cc
  conv/gemm_conv.cc
  conv/library_conv.cc
  conv/padding.cc
  conv/transposed_conv.cc
  conv/winograd_conv.cc
  detection/anchors.cc
  detection/box_coder.cc
  detection/fpn.cc
  detection/images.cc
  detection/nms.cc
  detection/proposals.cc
  elementwise/activation.cc
  elementwise/binary.cc
  elementwise/cast.cc
  elementwise/dropout.cc
  elementwise/math.cc
  elementwise/sum.cc
  grid/affine_grid.cc
  grid/derivative.cc
  grid/fast_sampler.cc
  grid/gpu_sampler.cc
  grid/grid_sampler.cc
  image/fast_pool.cc
  image/interpolate.cc
  image/pool.cc
  index/lookup_table.cc
  index/top_k.cc
  layers/append.cc
  layers/arithmetic.cc
  layers/freeze.cc
  layers/initializers.cc
  layers/losses.cc
  layers/nn.cc
  layers/optimizer.cc
  layers/schedules.cc
  loss/accuracy.cc
  loss/cross_entropy.cc
  loss/huber.cc
  loss/sigmoid_cross_entropy.cc
  matmul/fast_matmul.cc
  matmul/library_matmul.cc
  matmul/library_steps.cc
  matmul/matmul.cc
  norm/batch_norm.cc
  norm/batch_norm_grad.cc
  norm/channels.cc
  norm/layer_norm.cc
  norm/softmax.cc
  rearrange/pixel_shuffle.cc
  rearrange/reorg.cc
  rearrange/repeat.cc
  reduce/reduce.cc
  region/boxes.cc
  region/fast_separable.cc
  region/gpu_separable.cc
  region/prroi_pool.cc
  region/region_pool.cc
  tensor/concat.cc
  tensor/fill.cc
  tensor/reshape.cc
  tensor/slice.cc
  tensor/transpose.cc
  train/norms.cc
  train/random.cc
  train/updates.cc)
add_subdirectory(cuda)
target_link_libraries(skiff_operators PUBLIC skiff_framework PRIVATE skiff_highway)

# The kernels keep arrays of vectors, which scalable vectors cannot form. The other targets left out
# here would add nothing for floats, and each costs build time.
set(disabled_targets HWY_SSSE3 HWY_AVX3_DL HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128 HWY_RVV)
list(JOIN disabled_targets "|" disabled_targets)
add_library(skiff_highway INTERFACE)
target_link_libraries(skiff_highway INTERFACE hwy::hwy)
target_compile_definitions(skiff_highway INTERFACE "HWY_DISABLED_TARGETS=(${disabled_targets})")
include(more_a.cmake)
include(more_b.cmake)
