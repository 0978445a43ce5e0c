skiff_add_test(embed_test c_api_test.cc dlpack_test.cc fork_test.cc guest_test.cc model_test.cc
               threads_test.cc)
target_compile_definitions(embed_test PRIVATE SKIFF_SANITIZERS="${SKIFF_SANITIZE}")

add_test(NAME custom_op_example COMMAND custom_op_test)
if(TARGET ocr)
  add_test(NAME ocr_example COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/read_page
           $<TARGET_FILE:ocr> ${SKIFF_TEST_MODELS} ${PROJECT_SOURCE_DIR}/examples/page.png)
  set_tests_properties(ocr_example PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The same programs, on a CPU with SSE4 and no AVX, and on one with neither.
find_program(SKIFF_QEMU qemu-x86_64)
if(SKIFF_QEMU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT SKIFF_SANITIZE)
  foreach(cpu Westmere qemu64)
    add_test(NAME without_avx_${cpu}
             COMMAND ${SKIFF_QEMU} -cpu ${cpu} $<TARGET_FILE:executor_test> --gtest_brief=1)
  endforeach()
endif()
