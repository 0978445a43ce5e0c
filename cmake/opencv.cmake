# Links skiff_toolkit to OpenCV's core and imgproc. Debian has CMake files only for all of OpenCV.
#
# The shared core loads X11, OpenGL and the system's BLAS, which may start threads in every process.
# So a shared toolkit holds a private copy of the few parts that it calls.
option(SKIFF_STATIC_OPENCV "Link OpenCV's static libraries into the toolkit" ${SKIFF_SHARED})

find_path(SKIFF_OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
target_include_directories(skiff_toolkit SYSTEM PRIVATE ${SKIFF_OPENCV_INCLUDE_DIR})
foreach(module imgproc core)
  set(name opencv_${module})
  if(SKIFF_STATIC_OPENCV)
    set(name lib${name}.a)
  endif()
  find_library(SKIFF_${name} ${name} REQUIRED)
  target_link_libraries(skiff_toolkit PRIVATE ${SKIFF_${name}})
endforeach()

if(SKIFF_STATIC_OPENCV)
  target_sources(skiff_toolkit PRIVATE tasks/opencv_unused.cc)
  target_link_libraries(skiff_toolkit PRIVATE TBB::tbb)
  target_link_options(skiff_toolkit PRIVATE LINKER:--gc-sections)
endif()
