skiff_add_test(train_test export_test.cc paddle_program_test.cc train_test.cc)
target_compile_definitions(train_test PRIVATE
  SKIFF_PADDLE_OPERATORS="${CMAKE_CURRENT_SOURCE_DIR}/paddle_operators.txt")
