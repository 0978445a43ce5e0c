set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe)

add_executable(group_test group_test.cc)
target_link_libraries(group_test PRIVATE skiff_test_main skiff::mpi)
add_test(NAME group_test COMMAND ${mpirun} -n 3 $<TARGET_FILE:group_test> --gtest_brief=1)

# It is found in place of the real one, and serves the tests' stand-in for a GPU.
if(SKIFF_WITH_CUDA AND SKIFF_NCCL_INCLUDE_DIR)
  add_library(test_nccl SHARED test_nccl.cc)
  set_target_properties(test_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 CXX_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(test_nccl PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(test_nccl SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${SKIFF_NCCL_INCLUDE_DIR})
  target_link_libraries(test_nccl PRIVATE skiff::mpi)
  target_compile_definitions(group_test PRIVATE SKIFF_TEST_NCCL="$<TARGET_SONAME_FILE:test_nccl>")
  add_dependencies(group_test test_nccl)
endif()

if(TARGET skiff)
  find_package(nlohmann_json 3.11 REQUIRED)
  find_package(ZLIB REQUIRED)
  skiff_add_test(mpirun_test mpirun_test.cc)
  target_link_libraries(mpirun_test PRIVATE fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)
  target_compile_definitions(mpirun_test PRIVATE SKIFF_EXECUTABLE="$<TARGET_FILE:skiff>"
                                                 SKIFF_MPIRUN="${MPIEXEC_EXECUTABLE}")
  add_dependencies(mpirun_test skiff)
endif()
