skiff_add_test(safety_test graphs_test.cc limits_test.cc outliers_test.cc registry_test.cc)
set_tests_properties(safety_test PROPERTIES ENVIRONMENT ASAN_OPTIONS=max_allocation_size_mb=640)

# It replaces operator new, so it is a program of its own.
skiff_add_test(allocation_test allocation_test.cc)
