find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

skiff_add_test(cli_test commands_test.cc inputs_test.cc models_test.cc train_test.cc)
target_link_libraries(cli_test PRIVATE fmt::fmt nlohmann_json::nlohmann_json PkgConfig::stb)
target_compile_definitions(cli_test PRIVATE SKIFF_EXECUTABLE="$<TARGET_FILE:skiff>")
add_dependencies(cli_test skiff)
