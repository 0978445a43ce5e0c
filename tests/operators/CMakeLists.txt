add_executable(operators_test
  adaptive_updates_test.cc
  composite_test.cc
  conv_test.cc
  coverage.cc
  cropping_test.cc
  detection_test.cc
  diagonal_test.cc
  detector_training_test.cc
  elementwise_test.cc
  formulas_test.cc
  functions_test.cc
  fused_attrs_test.cc
  fused_test.cc
  grid_test.cc
  image_test.cc
  index_test.cc
  likelihoods_test.cc
  logic_test.cc
  loss_test.cc
  math_test.cc
  matmul_test.cc
  metrics_test.cc
  narrow_types_test.cc
  norm_test.cc
  optimized_test.cc
  quantize_test.cc
  random_test.cc
  outlines_test.cc
  parts_test.cc
  pooling_test.cc
  rearrange_test.cc
  recurrent_test.cc
  region_test.cc
  releases_test.cc
  resample_test.cc
  sequence_labels_test.cc
  sequence_test.cc
  special_test.cc
  statistics_test.cc
  spectral_norm_test.cc
  tensor_test.cc
  train_test.cc
  vision_test.cc)
target_link_libraries(operators_test PRIVATE skiff_test_main)
set_target_properties(operators_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
skiff_add_kernel_test(operators_test)
# A damaged case may hold a megabyte, so any list this long has passed the memory limit by.
set_tests_properties(operators_test PROPERTIES ENVIRONMENT ASAN_OPTIONS=max_allocation_size_mb=128)
set_tests_properties(operators_test PROPERTIES COST 100)  # It is the longest, and so starts first.
