# Reads and writes users' data files, for the command and the examples. It is not installed, and
# libskiff does not depend on it.
find_package(PkgConfig REQUIRED)
pkg_check_modules(magick REQUIRED MagickCore)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

# ImageMagick is loaded at run time, by the name that linking would have recorded.
list(GET magick_LINK_LIBRARIES 0 magick_link)
file(REAL_PATH ${magick_link} magick_file)
string(REGEX MATCH "[^/]+\\.so\\.[0-9]+" magick_soname ${magick_file})
set_property(GLOBAL PROPERTY SKIFF_MAGICK_FILE ${magick_file})  # for the Debian package
list(FILTER magick_CFLAGS_OTHER INCLUDE REGEX "^-D")

add_library(skiff_data STATIC decode.cc orientation.cc picture.cc raster.cc)
skiff_unite_folders(skiff_data)
target_include_directories(skiff_data PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(skiff_data SYSTEM PRIVATE ${magick_INCLUDE_DIRS})
target_compile_options(skiff_data PRIVATE ${magick_CFLAGS_OTHER})
target_compile_definitions(skiff_data PRIVATE SKIFF_MAGICK_SONAME="${magick_soname}")
target_link_libraries(skiff_data PUBLIC skiff::skiff PRIVATE fmt::fmt PkgConfig::stb ${CMAKE_DL_LIBS})
if(SKIFF_SANITIZE MATCHES "address|leak")
  target_compile_definitions(skiff_data PRIVATE SKIFF_CHECKS_LEAKS)
endif()
