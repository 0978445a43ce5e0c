find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

skiff_add_test(cli_test commands_test.cc grad_test.cc inputs_test.cc mistakes_test.cc
               models_test.cc pictures_test.cc predict_test.cc ranks_test.cc stored_test.cc train_data_test.cc
               train_loss_test.cc train_pictures_test.cc train_resume_test.cc train_test.cc
               train_weights_test.cc writing_test.cc)
target_link_libraries(cli_test PRIVATE ZLIB::ZLIB)
foreach(library op_library old_op_library)
  add_library(${library} MODULE op_library.cc)
  target_link_libraries(${library} PRIVATE skiff::skiff)
  string(TOUPPER ${library} name)
  foreach(test cli_test embed_test)
    target_compile_definitions(${test} PRIVATE SKIFF_${name}_FILE="$<TARGET_FILE:${library}>")
    add_dependencies(${test} ${library})
  endforeach()
endforeach()
target_compile_definitions(old_op_library PRIVATE OTHER_RELEASE="0.0.1")
if(NOT SKIFF_SANITIZE)
  add_test(NAME tutorial COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tutorial ${PROJECT_SOURCE_DIR}
                                 ${PROJECT_BINARY_DIR})
  set_tests_properties(tutorial PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()

skiff_add_test(serve_test serve_pictures_test.cc serve_test.cc)
target_link_libraries(serve_test PRIVATE PkgConfig::httplib ZLIB::ZLIB)
set(sanitized false)
if(SKIFF_SANITIZE)
  set(sanitized true)
endif()
foreach(test cli_test serve_test)
  target_link_libraries(${test} PRIVATE fmt::fmt nlohmann_json::nlohmann_json PkgConfig::stb)
  target_compile_definitions(${test} PRIVATE SKIFF_EXECUTABLE="$<TARGET_FILE:skiff>"
                                             SKIFF_SANITIZED=${sanitized})
  add_dependencies(${test} skiff)
endforeach()
