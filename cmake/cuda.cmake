# Decides whether skiff is built with CUDA, and for which GPUs.

if(NOT DEFINED SKIFF_WITH_CUDA OR SKIFF_WITH_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
option(SKIFF_WITH_CUDA "Run on NVIDIA GPUs too; on by default if the CUDA Toolkit is found"
       ${CUDAToolkit_FOUND})
if(NOT SKIFF_WITH_CUDA)
  return()
endif()
if(NOT CUDAToolkit_FOUND)
  message(FATAL_ERROR "SKIFF_WITH_CUDA needs the CUDA Toolkit 12 or 13; CUDAToolkit_ROOT names its folder")
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
# Code for Turing, Ampere and Hopper, and PTX that the driver compiles for later GPUs.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90" CACHE STRING "GPU architectures")
endif()
if(NOT CMAKE_CUDA_COMPILER_LAUNCHER)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # which learnt that nvcc has C++20
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
