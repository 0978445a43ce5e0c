find_package(gflags REQUIRED)
find_package(glog REQUIRED)
find_package(GTest REQUIRED)

set(SKIFF_REFERENCE_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH
    "Reference cases and real models. The tests that need them are skipped without.")

set(SKIFF_TEST_MODELS ${PROJECT_SOURCE_DIR}/build/test-models CACHE PATH
    "What scripts/test-models fetches. The tests of OCR are skipped without.")

# Tests spend their time in the library, so optimising them would only lengthen the build.
add_compile_options(-O0)

add_library(skiff_test_main OBJECT main.cc)
target_include_directories(skiff_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_test_main PUBLIC skiff::op_test gflags glog::glog)
target_compile_definitions(skiff_test_main PUBLIC SKIFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                  SKIFF_REFERENCE_DIR="${SKIFF_REFERENCE_DIR}")

# One test program, which CTest runs whole.
function(skiff_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE skiff_test_main)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# Runs a program whose tests launch kernels on the test device. In a build with CUDA, that
# interprets what nvcc made of them, and `unlaunched` then lists those that no test reached.
function(skiff_add_kernel_test name)
  set(list ${CMAKE_BINARY_DIR}/${name}.kernels)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 ${ARGN} $<$<BOOL:${SKIFF_WITH_CUDA}>:--ptx=${list}>
           COMMAND_EXPAND_LISTS)
  if(SKIFF_WITH_CUDA)
    set_tests_properties(${name} PROPERTIES LABELS ptx FIXTURES_SETUP launches)
  endif()
endfunction()

skiff_add_test(framework_test framework/backward_test.cc framework/builder_test.cc
               framework/control_gradient_test.cc framework/types_test.cc)
skiff_add_test(proto_test proto/io_test.cc proto/pir_table_test.cc proto/pir_test.cc)
add_library(tested_pir_table OBJECT ${PROJECT_SOURCE_DIR}/proto/pir/table.cc)  # which is not exported
set_target_properties(tested_pir_table PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(tested_pir_table PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(proto_test PRIVATE tested_pir_table)
skiff_add_test(executor_test executor/attention_test.cc executor/cnn_test.cc
               executor/control_test.cc executor/executor_test.cc executor/passes_test.cc
               executor/quantized_test.cc)

# The first run tries each instruction set with VNNI if the CPU has it, and the second without.
skiff_add_test(int16_test executor/int16_test.cc)
add_test(NAME int16_test_without_vnni COMMAND int16_test --gtest_brief=1)
set_tests_properties(int16_test_without_vnni PROPERTIES ENVIRONMENT SKIFF_MAX_ISA=avx512)

# Where there is a GPU, the operators' cases run on it too.
add_executable(device_test executor/device_kernels_test.cc executor/device_test.cc
                           executor/device_types_test.cc executor/precision_test.cc)
set_target_properties(device_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(device_test PRIVATE skiff_test_main)
skiff_add_kernel_test(device_test --gtest_filter=-Gpu/*)
add_test(NAME gpu_test COMMAND device_test --gtest_brief=1 --gtest_filter=Gpu/*)
set_tests_properties(gpu_test PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "cannot use cuda:0")

skiff_add_test(op_test_test op_test/op_test_test.cc)
add_subdirectory(embed)
if(TARGET skiff_mpi)
  add_subdirectory(mpi)
endif()
add_subdirectory(operators)
add_subdirectory(package EXCLUDE_FROM_ALL)  # for the lint; scripts/check-package builds it
add_subdirectory(ptx)
add_subdirectory(safety)
add_subdirectory(stored)
if(TARGET skiff::toolkit)
  add_subdirectory(toolkit)
endif()
add_subdirectory(train)
if(TARGET skiff)
  add_subdirectory(cli)
  add_subdirectory(fuzz)

  set(check_cases ${CMAKE_CURRENT_SOURCE_DIR}/reference_cases ${SKIFF_REFERENCE_DIR} $<TARGET_FILE:skiff>)
  add_test(NAME reference_cases COMMAND ${check_cases})
  add_test(NAME reference_cases_unoptimized COMMAND ${check_cases} --run-flag=--reference)
  set_tests_properties(reference_cases reference_cases_unoptimized PROPERTIES SKIP_RETURN_CODE 77)
endif()
