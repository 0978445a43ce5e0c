skiff_add_layer(skiff_operators builtin_ops.cc USES skiff_framework LINKS hwy::hwy)
add_subdirectory(cuda)

# Adds the sources of the calling folder: its C++ as one unit, and its CUDA if the build has that.
# Those after SIMD are Highway kernels, each compiled on its own once per instruction set.
function(skiff_add_operators)
  cmake_parse_arguments(PARSE_ARGV 0 listed "" "" SIMD)
  if(listed_SIMD)
    target_sources(skiff_operators PRIVATE ${listed_SIMD})
    set_source_files_properties(${listed_SIMD} TARGET_DIRECTORY skiff_operators
                                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  foreach(source IN LISTS listed_UNPARSED_ARGUMENTS)
    if(NOT source MATCHES "[.]cu$")
      target_sources(skiff_operators PRIVATE ${source})
      set_source_files_properties(${source} TARGET_DIRECTORY skiff_operators
                                  PROPERTIES UNITY_GROUP in_${folder})
    elseif(SKIFF_WITH_CUDA)
      target_sources(skiff_cuda PRIVATE ${source})
      target_sources(skiff_cuda_ptx PRIVATE ${source})
    endif()
  endforeach()
endfunction()

foreach(folder common control conv cpu detection elementwise fused grid image index layers loss
               matmul norm optimized random rearrange recurrent reduce region sequence special
               statistics tensor train)
  add_subdirectory(${folder})
endforeach()

# The kernels keep arrays of vectors, which scalable vectors cannot form. The other targets left out
# here would add nothing for floats, and each costs build time.
set(disabled_targets HWY_SSSE3 HWY_AVX3_DL HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128 HWY_RVV)
list(JOIN disabled_targets "|" disabled_targets)
set(SKIFF_HIGHWAY_DEFINITIONS "HWY_DISABLED_TARGETS=(${disabled_targets})")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Every such CPU has NEON. To dispatch at run time, Highway would give its vectors a target
  # attribute, which GCC then refuses to inline into std::array. The second name switches that off.
  list(APPEND SKIFF_HIGHWAY_DEFINITIONS HWY_COMPILE_ONLY_STATIC TOOLCHAIN_MISS_SYS_AUXV_H)
endif()
target_compile_definitions(skiff_operators PRIVATE ${SKIFF_HIGHWAY_DEFINITIONS})
set(SKIFF_HIGHWAY_DEFINITIONS ${SKIFF_HIGHWAY_DEFINITIONS} PARENT_SCOPE)
