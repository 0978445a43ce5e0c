skiff_add_test(operators_test
  coverage.cc)
