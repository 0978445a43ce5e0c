add_library(skiff_op_test STATIC damage.cc grad_check.cc instruction_sets.cc library_trial.cc
  op_test.cc places.cc tensors.cc test_device.cc test_libraries.cc trial.cc)
add_library(skiff::op_test ALIAS skiff_op_test)
set_target_properties(skiff_op_test PROPERTIES EXPORT_NAME op_test UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(skiff_op_test PRIVATE ${PROJECT_SOURCE_DIR}
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(skiff_op_test PRIVATE ${SKIFF_HIGHWAY_DEFINITIONS}
                                                 $<$<BOOL:${SKIFF_WITH_CUDA}>:SKIFF_WITH_CUDA>)
target_link_libraries(skiff_op_test PUBLIC skiff::skiff GTest::gtest PRIVATE fmt::fmt hwy::hwy)
