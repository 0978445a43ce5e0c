find_package(nlohmann_json 3.11 REQUIRED)

# Generated from the project's root, so that protobuf registers the file as proto/framework.proto
# and not under Paddle's own name.
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/proto/framework.pb.cc ${generated}/proto/framework.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR} proto/framework.proto
  DEPENDS framework.proto
  VERBATIM)
add_custom_target(skiff_proto_header DEPENDS ${generated}/proto/framework.pb.h)

skiff_add_layer(skiff_proto
  ${generated}/proto/framework.pb.cc
  checkpoint.cc
  convert.cc
  file.cc
  find_model.cc
  pir/syntax.cc
  pir/table.cc
  pir/translate.cc
  pir/values.cc
  pir/writer.cc
  program_io.cc
  tensor_record.cc
  weights_io.cc)
add_dependencies(skiff_proto skiff_proto_header)
target_include_directories(skiff_proto SYSTEM PRIVATE ${generated})
target_link_libraries(skiff_proto PUBLIC skiff_framework
                      PRIVATE nlohmann_json::nlohmann_json protobuf::libprotobuf)
