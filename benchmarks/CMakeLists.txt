foreach(benchmark memory_growth serve_rate timed_runs train_step)
  add_executable(${benchmark} ${benchmark}.cc)
  target_link_libraries(${benchmark} PRIVATE skiff::skiff)
endforeach()

find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
target_link_libraries(serve_rate PRIVATE PkgConfig::httplib)
