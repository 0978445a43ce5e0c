target_sources(operators_test PRIVATE index_test.cc logic_test.cc parts_test.cc)
