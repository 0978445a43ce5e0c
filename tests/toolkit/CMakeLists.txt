find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

skiff_add_test(toolkit_test data_test.cc server_test.cc training_test.cc)
target_link_libraries(toolkit_test PRIVATE skiff::toolkit PkgConfig::httplib)
