skiff_add_layer(skiff_framework
  attribute.cc
  builder.cc
  check.cc
  dtype.cc
  lod.cc
  log.cc
  op_context.cc
  op_registry.cc
  program.cc
  schema.cc
  scope.cc
  shape.cc
  tensor.cc
  threads.cc)
target_link_libraries(skiff_framework PRIVATE TBB::tbb)
