skiff_add_test(train_test train_test.cc)
