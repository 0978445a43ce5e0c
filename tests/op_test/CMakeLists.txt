skiff_add_layer(skiff_op_test grad_check.cc instruction_sets.cc op_test.cc places.cc
  tensors.cc test_device.cc trial.cc)
target_link_libraries(skiff_op_test PUBLIC skiff::skiff GTest::gtest PRIVATE skiff_highway)
add_library(skiff::op_test ALIAS skiff_op_test)
