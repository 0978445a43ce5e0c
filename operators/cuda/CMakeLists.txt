if(NOT SKIFF_WITH_CUDA)
  target_sources(skiff_operators PRIVATE no_cuda.cc)
  return()
endif()

# Each folder of operators adds its kernels.cu to both targets.
add_library(skiff_cuda OBJECT cublas_lt.cc device.cc shared_library.cc stream.cc)

# The same kernels as text, for the tests to interpret.
add_library(skiff_cuda_ptx OBJECT EXCLUDE_FROM_ALL)
set_target_properties(skiff_cuda_ptx PROPERTIES CUDA_PTX_COMPILATION ON CUDA_ARCHITECTURES 90-virtual
                                                EXPORT_COMPILE_COMMANDS OFF)

# cuBLASLt and cuDNN are loaded at run time, so only their headers are needed. cuDNN's are not part of
# the toolkit.
find_path(SKIFF_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
          DOC "The folder of cuDNN 9's headers, or OFF to do without")
if(SKIFF_CUDNN_INCLUDE_DIR)
  set(cudnn_sources cudnn_backend.cc cudnn_conv.cc cudnn_grid.cc)
  target_sources(skiff_cuda PRIVATE ${cudnn_sources})
  set_source_files_properties(${cudnn_sources} PROPERTIES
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
foreach(target skiff_cuda skiff_cuda_ptx)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE skiff_framework fmt::fmt CUDA::cudart_static)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY None
                                             UNITY_BUILD OFF)
endforeach()

# The static runtime finds the driver when it is first called, so a program starts without one.
target_sources(libskiff PRIVATE $<TARGET_OBJECTS:skiff_cuda>)
target_link_libraries(libskiff PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
