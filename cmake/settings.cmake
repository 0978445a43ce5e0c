# How skiff's own code is compiled.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD ${SKIFF_UNITY_BUILD})
set(CMAKE_CXX_VISIBILITY_PRESET hidden)  # but for what the headers mark
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# -O3 is slower to build, and the kernels are vectorised and unrolled by hand.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(SKIFF_CCACHE ccache)
if(SKIFF_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With this base, builds in neighbouring folders share what they compile alike.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_BINARY_DIR} ${SKIFF_CCACHE})
endif()

set(cxx_flags -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
              -fno-semantic-interposition -fno-math-errno -ffunction-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND cxx_flags -Wno-restrict)  # GCC bug 105329: a false alarm on "text" + std::string
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(APPEND cxx_flags -Wno-deprecated-declarations)  # It finds one inside GCC 12's stable_sort.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND SKIFF_UNITY_BUILD)
  list(APPEND cxx_flags -Wno-subobject-linkage)  # It takes an included source for a header.
endif()
if(SKIFF_WERROR)
  list(APPEND cxx_flags -Werror)
endif()

if(SKIFF_FUZZ)
  list(APPEND cxx_flags -fsanitize=fuzzer-no-link)
endif()
if(SKIFF_SANITIZE)
  list(APPEND cxx_flags -fsanitize=${SKIFF_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SKIFF_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;$<$<BOOL:${SKIFF_WERROR}>:-Werror>>")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")

# Compiles the sources of each folder as one unit, if SKIFF_UNITY_BUILD is on. They share most of
# their headers and templates, so that more than halves the time of a whole build.
function(skiff_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    if(NOT IS_ABSOLUTE ${source})  # as generated ones are
      string(MAKE_C_IDENTIFIER "in_${folder}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# One layer of the library. Its public headers are in include/skiff/; its sources name private ones
# from the project's root. It sees the headers of the layers that it USES, and LINKS others' code.
function(skiff_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS")
  add_library(${name} OBJECT ${layer_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${layer_USES} PRIVATE fmt::fmt ${layer_LINKS})
  skiff_unite_folders(${name})

  target_sources(libskiff PRIVATE $<TARGET_OBJECTS:${name}>)
  target_link_libraries(libskiff PRIVATE fmt::fmt ${layer_LINKS})
  target_include_directories(libskiff PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  if(SKIFF_INSTALL)
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
endfunction()
