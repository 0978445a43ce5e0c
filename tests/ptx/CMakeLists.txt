# The interpreter needs no CUDA. It runs billions of instructions, so it is optimised.
add_library(skiff_ptx STATIC arithmetic.cc decode.cc machine.cc module.cc races.cc tokens.cc)
set_target_properties(skiff_ptx PROPERTIES UNITY_BUILD OFF)
target_compile_options(skiff_ptx PRIVATE -O2)
target_include_directories(skiff_ptx PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_ptx PUBLIC skiff::skiff PRIVATE fmt::fmt)

skiff_add_test(ptx_test ptx_test.cc)
target_link_libraries(ptx_test PRIVATE skiff_ptx)

if(NOT SKIFF_WITH_CUDA)
  return()
endif()

set(list ${CMAKE_CURRENT_BINARY_DIR}/ptx_files.txt)
file(GENERATE OUTPUT ${list} CONTENT "$<JOIN:$<TARGET_OBJECTS:skiff_cuda_ptx>,\n>\n")
target_sources(skiff_ptx PRIVATE library_kernels.cc)
target_compile_definitions(skiff_ptx PRIVATE SKIFF_PTX_LIST="${list}")
target_link_libraries(skiff_ptx PRIVATE skiff::op_test)
add_dependencies(skiff_ptx skiff_cuda_ptx)

target_link_libraries(skiff_test_main PUBLIC skiff_ptx)
target_compile_definitions(skiff_test_main PRIVATE SKIFF_WITH_CUDA)

add_executable(unlaunched unlaunched.cc)
target_link_libraries(unlaunched PRIVATE skiff_ptx)
add_test(NAME unlaunched COMMAND unlaunched device_test.kernels operators_test.kernels
         WORKING_DIRECTORY ${CMAKE_BINARY_DIR})
set_tests_properties(unlaunched PROPERTIES LABELS ptx FIXTURES_REQUIRED launches)

add_executable(gpu_costs EXCLUDE_FROM_ALL gpu_costs.cc)
target_link_libraries(gpu_costs PRIVATE skiff_ptx skiff::op_test fmt::fmt)
