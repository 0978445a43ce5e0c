target_sources(operators_test PRIVATE functions_test.cc index_test.cc logic_test.cc parts_test.cc)
