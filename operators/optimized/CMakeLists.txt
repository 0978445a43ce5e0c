skiff_add_operators(elementwise.cc post_ops.cc products.cc)
