find_package(gflags REQUIRED)
find_package(glog REQUIRED)
find_package(GTest REQUIRED)

# Tests spend their time in the library, so optimising them would only lengthen the build.
add_subdirectory(op_test)
add_compile_options(-O0)

add_library(skiff_test_main OBJECT main.cc)
target_include_directories(skiff_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_test_main PUBLIC skiff::op_test gflags glog::glog)
target_compile_definitions(skiff_test_main PUBLIC SKIFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One test program, which CTest runs whole.
function(skiff_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE skiff_test_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

add_subdirectory(operators)
if(SKIFF_BUILD_CLI)
  add_subdirectory(cli)
endif()
