# What users of a release wrote and stored. Later releases must pass these with no edit to them.
add_executable(cpp_api_0_1 0.1/api.cc)
add_executable(c_api_0_1 0.1/api.c)
set_target_properties(c_api_0_1 PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
foreach(test cpp_api_0_1 c_api_0_1)
  target_link_libraries(${test} PRIVATE skiff::skiff)
  add_test(NAME ${test} COMMAND ${test} ${CMAKE_CURRENT_BINARY_DIR}/${test}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/0.1)
endforeach()
