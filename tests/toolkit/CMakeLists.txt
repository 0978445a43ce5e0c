find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

skiff_add_test(toolkit_test data_test.cc label_file_test.cc predictor_test.cc server_test.cc
               training_test.cc)
target_link_libraries(toolkit_test PRIVATE skiff::toolkit PkgConfig::httplib)

skiff_add_test(ocr_test ocr_test.cc)
target_link_libraries(ocr_test PRIVATE skiff::toolkit)
target_compile_definitions(ocr_test PRIVATE SKIFF_TEST_MODELS="${SKIFF_TEST_MODELS}")
set_tests_properties(ocr_test PROPERTIES SKIP_REGULAR_EXPRESSION "run scripts/test-models")
