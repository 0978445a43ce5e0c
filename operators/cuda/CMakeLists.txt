if(NOT SKIFF_WITH_CUDA)
  target_sources(skiff_operators PRIVATE no_cuda.cc)
  return()
endif()

add_library(skiff_cuda OBJECT
  cublas.cc
  device.cc
  shared_library.cc
  stream.cc
  detection.cu
  elementwise.cu
  index.cu
  layer.cu
  sampling.cu
  sequence.cu
  tensor.cu
  training.cu)
target_include_directories(skiff_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_cuda PRIVATE skiff_framework fmt::fmt CUDA::cudart_static)
set_target_properties(skiff_cuda PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY None
                                            UNITY_BUILD OFF)

# cuBLAS and cuDNN are loaded at run time, so only their headers are needed. cuDNN's are not part of
# the toolkit.
find_path(SKIFF_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
          DOC "The folder of cuDNN 9's headers, or OFF to do without")
if(SKIFF_CUDNN_INCLUDE_DIR)
  target_sources(skiff_cuda PRIVATE cudnn.cc)
  set_source_files_properties(cudnn.cc PROPERTIES
                              COMPILE_OPTIONS "-idirafter;${SKIFF_CUDNN_INCLUDE_DIR}")
else()
  message(STATUS "No cuDNN 9 headers: convolutions on a GPU will be slow")
  target_sources(skiff_cuda PRIVATE no_cudnn.cc)
endif()

# Bodies call constexpr functions of the standard library. Fused multiply-adds would round otherwise
# than the CPU's reference does, and so move the edges of bins and the ties of samples.
set(nvcc_flags --expt-relaxed-constexpr --fmad=false -Xcompiler=-Wall,-Wextra)
if(SKIFF_WERROR)
  list(APPEND nvcc_flags -Werror=all-warnings)
endif()
target_compile_options(skiff_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

# The static runtime finds the driver when it is first called, so a program starts without one.
target_sources(libskiff PRIVATE $<TARGET_OBJECTS:skiff_cuda>)
target_link_libraries(libskiff PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
