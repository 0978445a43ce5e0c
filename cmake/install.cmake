# The installed tree, which may be moved, and the Debian package of it.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/skiff)
set(staged ${PROJECT_BINARY_DIR}/package)

install(TARGETS libskiff EXPORT skiff-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT skiff-targets NAMESPACE skiff:: DESTINATION ${package_dir})
if(TARGET skiff_op_test)
  install(TARGETS skiff_op_test EXPORT skiff-op-test-targets)
  install(EXPORT skiff-op-test-targets NAMESPACE skiff:: DESTINATION ${package_dir})
  install(DIRECTORY tests/op_test/include/ TYPE INCLUDE)
endif()
if(TARGET skiff)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(skiff PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS skiff)
endif()
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

configure_file(cmake/skiff-config.cmake.in ${staged}/skiff-config.cmake @ONLY)
write_basic_package_version_file(${staged}/skiff-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${staged}/skiff-config.cmake ${staged}/skiff-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
                                 ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT SKIFF_SHARED)
  set(pc_requires "fmt libhwy protobuf tbb")
  set(pc_libs "-lstdc++ -lm")
  if(SKIFF_WITH_CUDA)
    string(APPEND pc_libs " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static")
  endif()
endif()
configure_file(cmake/skiff.pc.in ${staged}/skiff.pc @ONLY)
install(FILES ${staged}/skiff.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The skiff maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The skiff command and server, and the library for C and C++.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # and with that, runs ldconfig
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libgtest-dev, libhwy-dev")
  include(CPack)
endif()
