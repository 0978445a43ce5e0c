skiff_add_layer(skiff_executor
  analysis.cc
  application.cc
  arena.cc
  arena_memory.cc
  buffer_table.cc
  c_api/arguments.cc
  c_api/model.cc
  c_api/status.cc
  c_api/tensor.cc
  c_api/trainer.cc
  compiled_graph.cc
  compiled_program.cc
  control/flow.cc
  control/held.cc
  control/liveness.cc
  control/regroup.cc
  control/tensor_array.cc
  describe.cc
  destinations.cc
  device_runner.cc
  devices.cc
  dlpack.cc
  executor.cc
  graph.cc
  import.cc
  inference.cc
  memory_check.cc
  model.cc
  passes/channels_last.cc
  passes/constants.cc
  passes/fold_affine.cc
  passes/fuse.cc
  passes/into_conv.cc
  passes/invariants.cc
  passes/lines.cc
  passes/optimize.cc
  passes/product.cc
  passes/simplify.cc
  plan.cc
  run_steps.cc
  stage.cc
  train/data_parallel.cc
  train/export.cc
  train/loss_form.cc
  train/paddle_needs.cc
  train/trainer.cc
  workspace.cc
  workspace_pool.cc
  USES skiff_operators skiff_proto)
find_path(SKIFF_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
target_include_directories(skiff_executor SYSTEM PRIVATE ${SKIFF_DLPACK_INCLUDE_DIR})
target_compile_definitions(skiff_executor PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")

if(SKIFF_BUILD_CLI OR PROJECT_IS_TOP_LEVEL)  # The examples need it too.
  add_subdirectory(data)
endif()
if(SKIFF_BUILD_CLI)
  add_subdirectory(cli)
endif()
