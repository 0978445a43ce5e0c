find_package(nlohmann_json 3.11 REQUIRED)

# Protobuf registers it as skiff/framework.proto, a name that neither Paddle nor a host will use.
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/skiff/framework.pb.cc ${generated}/skiff/framework.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND protobuf::protoc --cpp_out=${generated} -Iskiff=${CMAKE_CURRENT_SOURCE_DIR}
          skiff/framework.proto
  DEPENDS framework.proto
  VERBATIM)
add_custom_target(skiff_proto_header DEPENDS ${generated}/skiff/framework.pb.h)

skiff_add_layer(skiff_proto
  ${generated}/skiff/framework.pb.cc
  checkpoint.cc
  convert.cc
  file.cc
  find_model.cc
  frozen_weights.cc
  lookalike.cc
  pickle.cc
  pir/adapt.cc
  pir/decompose.cc
  pir/syntax.cc
  pir/table.cc
  pir/translate.cc
  pir/values.cc
  pir/writer.cc
  program_io.cc
  tensor_record.cc
  weights_io.cc
  USES skiff_framework
  LINKS protobuf::libprotobuf)
add_dependencies(skiff_proto skiff_proto_header)
target_include_directories(skiff_proto SYSTEM PRIVATE ${generated})
target_link_libraries(skiff_proto PRIVATE nlohmann_json::nlohmann_json)
