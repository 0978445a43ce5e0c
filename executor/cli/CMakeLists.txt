find_package(gflags REQUIRED)
find_package(glog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# The command uses the public headers, and a few private helpers for errors, text and files.
# scripts/lint keeps it from including other private headers.
add_executable(skiff
  bench.cc
  convert.cc
  dot.cc
  flags.cc
  grad.cc
  inputs.cc
  inspect.cc
  json.cc
  loading.cc
  logging.cc
  main.cc
  memory_limit.cc
  ops.cc
  outputs.cc
  pictures/describe.cc
  pictures/job.cc
  pictures/listing.cc
  pictures/ocr.cc
  pictures/predict.cc
  pictures/task_flags.cc
  profile.cc
  progress.cc
  random.cc
  run.cc
  saving.cc
  serve.cc
  served.cc
  text.cc
  train/common.cc
  train/pictures.cc
  train/ranks.cc
  train/settings.cc
  train/train.cc)
skiff_unite_folders(skiff)
target_include_directories(skiff PRIVATE . ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff PRIVATE
  skiff::toolkit fmt::fmt gflags glog::glog nlohmann_json::nlohmann_json)
target_compile_definitions(skiff PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
if(TARGET skiff_mpi)
  target_link_libraries(skiff PRIVATE skiff::mpi)
  target_compile_definitions(skiff PRIVATE SKIFF_WITH_MPI)
endif()
# Reports are small, and optimising the JSON library would double the time it takes to compile.
set_source_files_properties(json.cc PROPERTIES COMPILE_OPTIONS -O0)
