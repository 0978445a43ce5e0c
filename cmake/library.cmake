# libskiff, to which each layer adds its objects.

if(SKIFF_SHARED)
  add_library(libskiff SHARED)
  set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  # It is never unloaded, because oneTBB's workers outlive the last model.
  target_link_options(libskiff PRIVATE
    "LINKER:--version-script=${exports}" LINKER:--gc-sections LINKER:-z,nodelete)
  set_target_properties(libskiff PROPERTIES LINK_DEPENDS ${exports})
else()
  add_library(libskiff STATIC)
endif()
add_library(skiff::skiff ALIAS libskiff)
set_target_properties(libskiff PROPERTIES
  OUTPUT_NAME skiff EXPORT_NAME skiff LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(libskiff PUBLIC cxx_std_20)
