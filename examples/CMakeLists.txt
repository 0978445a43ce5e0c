find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

add_library(skiff_example_support STATIC support/example.cc support/fashion_mnist.cc support/sheet.cc)
target_include_directories(skiff_example_support PUBLIC .)
target_link_libraries(skiff_example_support PUBLIC skiff::skiff fmt::fmt PRIVATE PkgConfig::stb ZLIB::ZLIB)

foreach(example refine_boxes spatial_transformer super_resolution)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE skiff_example_support)
endforeach()

if(TARGET skiff::toolkit)
  add_executable(ocr ocr.cc)
  target_link_libraries(ocr PRIVATE skiff::toolkit)
endif()

add_subdirectory(embed)
if(SKIFF_SANITIZE)
  set_target_properties(embed_c PROPERTIES LINKER_LANGUAGE CXX)  # for the sanitizer's C++ runtime
endif()
