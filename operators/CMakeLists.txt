# The Highway kernels, each compiled once per instruction set.
set(simd_sources
  cpu/adjoint.cc
  cpu/blend.cc
  cpu/copy.cc
  cpu/depthwise.cc
  cpu/elementwise.cc
  cpu/gemm.cc
  cpu/math.cc
  cpu/normalize.cc
  cpu/optimizer.cc
  cpu/pool.cc
  cpu/prelu.cc
  cpu/recurrent.cc
  cpu/reduce.cc
  cpu/sample.cc
  cpu/winograd.cc)

skiff_add_layer(skiff_operators
  ${simd_sources}
  builtin_ops.cc
  common/axes.cc
  common/epilogue.cc
  common/fused_attrs.cc
  common/gemm_driver.cc
  common/reduce.cc
  common/strided_copy.cc
  common/walk.cc
  control/control.cc
  control/pieces.cc
  control/recurrent.cc
  conv/banded_conv.cc
  conv/conv.cc
  conv/conv3d.cc
  conv/conv_grad.cc
  conv/deformable_conv.cc
  conv/depthwise_conv.cc
  conv/fast_conv.cc
  conv/filter_grad.cc
  conv/gemm_conv.cc
  conv/library_conv.cc
  conv/padding.cc
  conv/transposed_conv.cc
  conv/winograd_conv.cc
  conv/winograd_guard.cc
  detection/anchors.cc
  detection/box_coder.cc
  detection/fpn.cc
  detection/images.cc
  detection/nms.cc
  detection/proposals.cc
  elementwise/activation.cc
  elementwise/binary.cc
  elementwise/broadcast.cc
  elementwise/cast.cc
  elementwise/dropout.cc
  elementwise/logic.cc
  elementwise/math.cc
  elementwise/nonlinear.cc
  elementwise/pairings.cc
  elementwise/quantize.cc
  elementwise/scale.cc
  elementwise/sum.cc
  grid/affine_grid.cc
  grid/derivative.cc
  grid/fast_sampler.cc
  grid/gpu_sampler.cc
  grid/grid_sampler.cc
  image/fast_pool.cc
  image/fused_lines.cc
  image/interpolate.cc
  image/pool.cc
  image/pool3d.cc
  image/prelu.cc
  index/blocks.cc
  index/gather.cc
  index/index_put.cc
  index/lookup_table.cc
  index/one_hot.cc
  index/scatter.cc
  index/select.cc
  index/top_k.cc
  layers/append.cc
  layers/arithmetic.cc
  layers/freeze.cc
  layers/initializers.cc
  layers/layers.cc
  layers/losses.cc
  layers/nn.cc
  layers/optimizer.cc
  layers/schedules.cc
  loss/accuracy.cc
  loss/cross_entropy.cc
  loss/huber.cc
  loss/sigmoid_cross_entropy.cc
  matmul/einsum.cc
  matmul/equation.cc
  matmul/fast_matmul.cc
  matmul/library_matmul.cc
  matmul/library_steps.cc
  matmul/linear_algebra.cc
  matmul/matmul.cc
  matmul/products.cc
  matmul/unfuse.cc
  norm/across_channels.cc
  norm/batch_norm.cc
  norm/batch_norm_grad.cc
  norm/channels.cc
  norm/group_norm.cc
  norm/layer_norm.cc
  norm/softmax.cc
  rearrange/channel_groups.cc
  rearrange/channel_shuffle.cc
  rearrange/pad.cc
  rearrange/pixel_shuffle.cc
  rearrange/reorg.cc
  rearrange/repeat.cc
  rearrange/resample.cc
  rearrange/unfold.cc
  recurrent/fast_recurrence.cc
  recurrent/ragged.cc
  recurrent/recurrence.cc
  recurrent/rnn.cc
  recurrent/units.cc
  recurrent/viterbi.cc
  reduce/fold.cc
  reduce/lines.cc
  reduce/reduce.cc
  region/boxes.cc
  region/fast_separable.cc
  region/gpu_separable.cc
  region/prroi_pool.cc
  region/region_pool.cc
  sequence/conv.cc
  sequence/ctc_align.cc
  sequence/expand.cc
  sequence/padded.cc
  sequence/pool.cc
  sequence/regroup.cc
  sequence/reorder.cc
  sequence/sequences.cc
  tensor/box.cc
  tensor/concat.cc
  tensor/fill.cc
  tensor/flip.cc
  tensor/patterns.cc
  tensor/reshape.cc
  tensor/set_value.cc
  tensor/slice.cc
  tensor/split.cc
  tensor/tile.cc
  tensor/transpose.cc
  train/collectives.cc
  train/norms.cc
  train/random.cc
  train/updates.cc
  USES skiff_framework
  LINKS hwy::hwy)
set_source_files_properties(${simd_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(cuda)

# The kernels keep arrays of vectors, which scalable vectors cannot form. The other targets left out
# here would add nothing for floats, and each costs build time.
set(disabled_targets HWY_SSSE3 HWY_AVX3_DL HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128 HWY_RVV)
list(JOIN disabled_targets "|" disabled_targets)
set(SKIFF_HIGHWAY_DEFINITIONS "HWY_DISABLED_TARGETS=(${disabled_targets})")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Every such CPU has NEON. To dispatch at run time, Highway would give its vectors a target
  # attribute, which GCC then refuses to inline into std::array. The second name switches that off.
  list(APPEND SKIFF_HIGHWAY_DEFINITIONS HWY_COMPILE_ONLY_STATIC TOOLCHAIN_MISS_SYS_AUXV_H)
endif()
target_compile_definitions(skiff_operators PRIVATE ${SKIFF_HIGHWAY_DEFINITIONS})
set(SKIFF_HIGHWAY_DEFINITIONS ${SKIFF_HIGHWAY_DEFINITIONS} PARENT_SCOPE)
