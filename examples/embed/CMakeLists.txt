# A project of its own, for an installed skiff: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(skiff_embed LANGUAGES C CXX)

if(NOT TARGET skiff::skiff)
  find_package(skiff 0.1 REQUIRED OPTIONAL_COMPONENTS mpi op_test)
endif()

add_executable(embed embed.cc)
target_link_libraries(embed PRIVATE skiff::skiff)

add_executable(embed_c embed.c)
target_link_libraries(embed_c PRIVATE skiff::skiff)
set_target_properties(embed_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

if(TARGET skiff::mpi)
  add_executable(data_parallel data_parallel.cc)
  target_link_libraries(data_parallel PRIVATE skiff::mpi)
endif()

add_library(custom_op STATIC custom_op.cc)
target_link_libraries(custom_op PUBLIC skiff::skiff)
if(TARGET skiff::op_test)
  find_package(GTest REQUIRED)
  add_executable(custom_op_test custom_op_test.cc)
  target_link_libraries(custom_op_test PRIVATE custom_op skiff::op_test GTest::gtest_main)
endif()
