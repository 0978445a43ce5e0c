# Reads and writes users' data files, for the command and the examples. It is not installed, and
# libskiff does not depend on it.
find_package(PkgConfig REQUIRED)
pkg_check_modules(magick REQUIRED IMPORTED_TARGET Magick++)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

add_library(skiff_data STATIC decode.cc orientation.cc picture.cc)
skiff_unite_folders(skiff_data)
target_include_directories(skiff_data PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_data PUBLIC skiff::skiff PRIVATE fmt::fmt PkgConfig::magick PkgConfig::stb)
