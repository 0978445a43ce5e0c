if(SKIFF_SANITIZE MATCHES thread)
  set(workers workers_plain.cc)
else()
  set(workers workers_tbb.cc)
endif()

skiff_add_layer(skiff_framework
  activity.cc
  attribute.cc
  backward.cc
  backward_program.cc
  builder.cc
  builder_blocks.cc
  check.cc
  control_groups.cc
  device.cc
  draft.cc
  dtype.cc
  emitter.cc
  footprint.cc
  fork.cc
  grad_def.cc
  lod.cc
  log.cc
  memory.cc
  memory_meter.cc
  op_context.cc
  op_registry.cc
  paddle_attrs.cc
  program.cc
  recipe.cc
  recurrent_loop.cc
  reverse_sweep.cc
  schema.cc
  scope.cc
  shape.cc
  tape.cc
  tensor.cc
  threads.cc
  ${workers}
  LINKS TBB::tbb)
