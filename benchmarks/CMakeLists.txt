foreach(benchmark growth memory_growth overheads serve_rate timed_runs train_step)
  add_executable(${benchmark} ${benchmark}.cc)
  target_link_libraries(${benchmark} PRIVATE skiff::skiff)
endforeach()

if(TARGET skiff_mpi)
  target_link_libraries(train_step PRIVATE skiff::mpi)
  target_compile_definitions(train_step PRIVATE SKIFF_WITH_MPI)
endif()

add_executable(fma_peak EXCLUDE_FROM_ALL fma_peak.cc)
target_compile_options(fma_peak PRIVATE -march=native)
target_compile_definitions(fma_peak PRIVATE HWY_COMPILE_ONLY_STATIC)
target_link_libraries(fma_peak PRIVATE hwy::hwy)

find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
target_link_libraries(serve_rate PRIVATE PkgConfig::httplib)
