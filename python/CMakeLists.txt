# The compiled part of the Python package. pyproject.toml builds it, and installs the component
# `python`: the module, the libraries and the command, all in one folder.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS
  src/arrays.cc
  src/attributes.cc
  src/builder.cc
  src/control_flow.cc
  src/errors.cc
  src/fine_tuner.cc
  src/interrupt.cc
  src/model.cc
  src/module.cc
  src/nn.cc
  src/optimizers.cc
  src/program.cc
  src/results.cc
  src/tasks.cc
  src/trainer.cc)
skiff_unite_folders(_core)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF COMPILE_OPTIONS -w)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(_core PRIVATE skiff::toolkit fmt::fmt)
target_compile_definitions(_core PRIVATE SKIFF_VERSION="${PROJECT_VERSION}"
                           SKIFF_WITH_CUDA=$<BOOL:${SKIFF_WITH_CUDA}>)

nanobind_add_stub(core_stub MODULE _core OUTPUT _core.pyi PYTHON_PATH $<TARGET_FILE_DIR:_core>
                  DEPENDS _core)
add_custom_command(OUTPUT ops.py DEPENDS _core generate_ops.py
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/generate_ops.py
          $<TARGET_FILE_DIR:_core> ops.py)
add_custom_target(skiff_python ALL DEPENDS skiff core_stub ops.py)

# A wheel cannot hold the links that go with a versioned library.
set_property(TARGET libskiff skiff_toolkit PROPERTY VERSION)
set_property(TARGET libskiff skiff_toolkit PROPERTY SOVERSION)
set_target_properties(_core skiff PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS _core libskiff skiff_toolkit skiff DESTINATION skiff COMPONENT python)
# For building libraries of operators.
foreach(layer framework proto operators executor)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${layer}/include DESTINATION skiff COMPONENT python)
endforeach()
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi ${CMAKE_CURRENT_BINARY_DIR}/ops.py
        DESTINATION skiff COMPONENT python)
