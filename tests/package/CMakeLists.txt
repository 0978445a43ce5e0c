# A project outside skiff. scripts/check-package builds it against an installed tree, and with
# SKIFF_GIT_URL against a clone.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES C CXX)

if(SKIFF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(skiff GIT_REPOSITORY ${SKIFF_GIT_URL} GIT_TAG ${SKIFF_GIT_TAG})
  FetchContent_MakeAvailable(skiff)
elseif(NOT TARGET skiff::skiff)
  find_package(skiff 0.1 REQUIRED COMPONENTS mpi op_test toolkit)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_subdirectory(../../examples/embed embed)
endif()

if(TARGET skiff::toolkit)
  add_executable(host_with_toolkit with_toolkit.cc)
  target_link_libraries(host_with_toolkit PRIVATE skiff::toolkit)
  if(PROJECT_IS_TOP_LEVEL)
    add_executable(ocr ../../examples/ocr.cc)
    target_link_libraries(ocr PRIVATE skiff::toolkit)
  endif()
endif()

find_package(glog REQUIRED)
find_package(Protobuf REQUIRED)
find_library(static_gflags libgflags.a REQUIRED)

# The name of this schema is the one that Paddle and skiff have in their source trees.
protobuf_generate_cpp(generated generated_header framework.proto)
add_custom_target(host_header DEPENDS ${generated_header})
add_library(host_work STATIC work.cc ${generated})
add_dependencies(host_work host_header)
target_include_directories(host_work SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(host_work PRIVATE skiff::skiff protobuf::libprotobuf)

# There are two, because glog itself defines -v and brings a shared gflags.
add_executable(host_with_glog with_glog.cc)
target_link_libraries(host_with_glog PRIVATE host_work glog::glog)
add_executable(host_with_flags with_flags.cc)
target_link_libraries(host_with_flags PRIVATE host_work ${static_gflags})
