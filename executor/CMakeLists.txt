skiff_add_layer(skiff_executor
  analysis.cc
  application.cc
  arena.cc
  buffer_table.cc
  compiled_program.cc
  describe.cc
  executor.cc
  graph.cc
  import.cc
  memory_check.cc
  model.cc
  passes/channels_last.cc
  passes/constants.cc
  passes/fold_affine.cc
  passes/fuse.cc
  passes/optimize.cc
  passes/product.cc
  passes/simplify.cc
  plan.cc
  stage.cc
  workspace.cc)
add_subdirectory(train)
target_link_libraries(skiff_executor PUBLIC skiff_operators skiff_proto)

if(SKIFF_BUILD_CLI)
  add_subdirectory(cli)
endif()
