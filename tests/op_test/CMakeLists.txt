skiff_add_layer(skiff_op_test grad_check.cc instruction_sets.cc library_trial.cc op_test.cc
  places.cc tensors.cc test_device.cc test_libraries.cc trial.cc)
if(SKIFF_WITH_CUDA)
  set_source_files_properties(library_trial.cc PROPERTIES COMPILE_DEFINITIONS SKIFF_WITH_CUDA)
endif()
target_link_libraries(skiff_op_test PUBLIC skiff::skiff GTest::gtest PRIVATE skiff_highway)
add_library(skiff::op_test ALIAS skiff_op_test)
