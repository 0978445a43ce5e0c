cmake_minimum_required(VERSION 3.25)
project(skiff VERSION 0.1.0 DESCRIPTION "Runs PaddlePaddle programs" LANGUAGES C CXX)

option(SKIFF_BUILD_CLI "Build the skiff command" ${PROJECT_IS_TOP_LEVEL})
option(SKIFF_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SKIFF_INSTALL "Generate the rules to install and package skiff" ${PROJECT_IS_TOP_LEVEL})
option(SKIFF_SHARED "Build libskiff.so, and not libskiff.a" ${PROJECT_IS_TOP_LEVEL})
option(SKIFF_UNITY_BUILD "Compile each folder as one unit: faster from cold, slower after an edit" ON)
option(SKIFF_WERROR "Treat compiler warnings as errors" OFF)
set(SKIFF_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(GNUInstallDirs)
include(cmake/settings.cmake)
include(cmake/cuda.cmake)

find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(TBB REQUIRED)

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED SKIFF_WITH_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
option(SKIFF_WITH_MPI "Build libskiff_mpi, to train under mpirun; on by default if MPI is found"
       ${MPI_FOUND})
if(SKIFF_WITH_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
endif()

include(cmake/library.cmake)
add_subdirectory(framework)
add_subdirectory(proto)
add_subdirectory(operators)
if(SKIFF_WITH_MPI)
  add_subdirectory(mpi)
endif()
add_subdirectory(executor)

# Projects that embed skiff can test their own operators without building skiff's tests.
find_package(GTest QUIET)
if(GTest_FOUND AND SKIFF_INSTALL)
  add_subdirectory(tests/op_test)
elseif(GTest_FOUND)
  add_subdirectory(tests/op_test EXCLUDE_FROM_ALL)
endif()

if(SKIFF_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(benchmarks)
  add_subdirectory(examples)
endif()

if(SKIFF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
