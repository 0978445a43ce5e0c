find_package(gflags REQUIRED)
find_package(glog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(serving REQUIRED IMPORTED_TARGET libmicrohttpd prometheus-cpp-core)
find_package(simdjson REQUIRED)

# The project's root is not on the include path, which holds the command to the public headers.
add_executable(skiff
  bench.cc
  convert.cc
  dot.cc
  files.cc
  flags.cc
  grad.cc
  inputs.cc
  inspect.cc
  json.cc
  loading.cc
  lod_text.cc
  logging.cc
  main.cc
  npy.cc
  ops.cc
  outputs.cc
  profile.cc
  random.cc
  room.cc
  run.cc
  saving.cc
  serve/client_table.cc
  serve/http_server.cc
  serve/json_numbers.cc
  serve/metrics.cc
  serve/request_queue.cc
  serve/requests.cc
  serve/responses.cc
  serve/serve.cc
  serve/service.cc
  serve/statistics.cc
  text.cc
  train/class_scores.cc
  train/data_set.cc
  train/loss_curve.cc
  train/loss_log.cc
  train/objective.cc
  train/progress.cc
  train/ranks.cc
  train/run_folder.cc
  train/run_record.cc
  train/settings.cc
  train/train.cc)
skiff_unite_folders(skiff)
target_include_directories(skiff PRIVATE .)
target_link_libraries(skiff PRIVATE
  skiff::skiff fmt::fmt gflags glog::glog nlohmann_json::nlohmann_json PkgConfig::serving
  simdjson::simdjson skiff_data)
target_compile_definitions(skiff PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
if(TARGET skiff_mpi)
  target_link_libraries(skiff PRIVATE skiff::mpi)
  target_compile_definitions(skiff PRIVATE SKIFF_WITH_MPI)
endif()
# Reports are small, and optimising the JSON library would double the time it takes to compile.
set_source_files_properties(json.cc PROPERTIES COMPILE_OPTIONS -O0)
