# libskiff_toolkit: data files, picture tasks, the server and training runs, for the command and for
# other programs. It is separate so that libskiff needs none of these dependencies.
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(magick REQUIRED MagickCore)
# cmake/skiff-config.cmake.in looks for the same modules.
pkg_check_modules(skiff_toolkit_modules REQUIRED IMPORTED_TARGET
                  libmicrohttpd polyclipping prometheus-cpp-core stb yaml-cpp zlib)

if(SKIFF_SHARED)
  add_library(skiff_toolkit SHARED)
  target_link_options(skiff_toolkit PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
else()
  add_library(skiff_toolkit STATIC)
endif()
add_library(skiff::toolkit ALIAS skiff_toolkit)
set_target_properties(skiff_toolkit PROPERTIES EXPORT_NAME toolkit INSTALL_RPATH "$ORIGIN"
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

target_sources(skiff_toolkit PRIVATE
  data/data_set.cc
  data/decode.cc
  data/files.cc
  data/lod_text.cc
  data/npy.cc
  data/orientation.cc
  data/picture.cc
  data/png.cc
  data/raster.cc
  data/text.cc
  serve/batcher.cc
  serve/client_table.cc
  serve/deployment.cc
  serve/http_server.cc
  serve/json_numbers.cc
  serve/json_string.cc
  serve/metrics.cc
  serve/pictures.cc
  serve/request_queue.cc
  serve/requests.cc
  serve/responses.cc
  serve/server.cc
  serve/service.cc
  serve/statistics.cc
  tasks/c_api.cc
  tasks/config/config.cc
  tasks/config/detection.cc
  tasks/config/inference.cc
  tasks/config/paddlex.cc
  tasks/config/segmentation.cc
  tasks/config/steps.cc
  tasks/config/yaml.cc
  tasks/configured_model.cc
  tasks/ctc.cc
  tasks/decoding.cc
  tasks/draw.cc
  tasks/labels.cc
  tasks/ocr/detector.cc
  tasks/ocr/direction.cc
  tasks/ocr/layout.cc
  tasks/ocr/ocr.cc
  tasks/ocr/recognizer.cc
  tasks/opencv.cc
  tasks/picture.cc
  tasks/predictor.cc
  tasks/results.cc
  tasks/side_inputs.cc
  tasks/text_boxes.cc
  tasks/transforms.cc
  train/class_scores.cc
  train/differentiable.cc
  train/freezing.cc
  train/loop.cc
  train/loss_curve.cc
  train/loss_log.cc
  train/objective.cc
  train/run_folder.cc
  train/run_record.cc
  tune/augment.cc
  tune/class_names.cc
  tune/classes_task.cc
  tune/epochs.cc
  tune/examples.cc
  tune/export_config.cc
  tune/fine_tuner.cc
  tune/head.cc
  tune/history.cc
  tune/label_file.cc
  tune/mask_task.cc
  tune/source.cc
  tune/text_boxes_task.cc
  tune/text_task.cc)
foreach(folder data serve tasks train)
  target_include_directories(skiff_toolkit PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${folder}/include>)
  if(SKIFF_INSTALL)
    install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
  endif()
endforeach()
target_include_directories(skiff_toolkit PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_toolkit PUBLIC skiff::skiff PRIVATE
  fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::skiff_toolkit_modules
  simdjson::simdjson ${CMAKE_DL_LIBS})
target_compile_definitions(skiff_toolkit PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/opencv.cmake)

# ImageMagick is loaded at run time, by the name that linking would have recorded.
list(GET magick_LINK_LIBRARIES 0 magick_link)
file(REAL_PATH ${magick_link} magick_file)
string(REGEX MATCH "[^/]+\\.so\\.[0-9]+" magick_soname ${magick_file})
set_property(GLOBAL PROPERTY SKIFF_MAGICK_FILE ${magick_file})  # for the Debian package
list(FILTER magick_CFLAGS_OTHER INCLUDE REGEX "^-D")
target_include_directories(skiff_toolkit SYSTEM PRIVATE ${magick_INCLUDE_DIRS})
target_compile_options(skiff_toolkit PRIVATE ${magick_CFLAGS_OTHER})
target_compile_definitions(skiff_toolkit PRIVATE SKIFF_MAGICK_SONAME="${magick_soname}")
if(SKIFF_SANITIZE MATCHES "address|leak")
  target_compile_definitions(skiff_toolkit PRIVATE SKIFF_CHECKS_LEAKS)
endif()

skiff_unite_folders(skiff_toolkit)
