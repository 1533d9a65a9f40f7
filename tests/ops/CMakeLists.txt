add_test(NAME ops_capped_buffers COMMAND ops_tests --no-skip "--test-case=a 600 MB table*")
set_tests_properties(ops_capped_buffers PROPERTIES
  ENVIRONMENT POCL_MEMORY_LIMIT=1
  SKIP_REGULAR_EXPRESSION "SKIPPED"
  FAIL_REGULAR_EXPRESSION "test cases: +0 ")

add_test(NAME ops_oclgrind
         COMMAND ${CMAKE_COMMAND} -DTESTS=$<TARGET_FILE:ops_tests> -DHAS_OPENCL=${WEFT_WITH_OPENCL}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.cmake)
# The longest test starts first.
set_tests_properties(ops_oclgrind PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED" COST 300)

# It compiles kernels, whose macros must not reach other tests, and whose loops are long.
set_source_files_properties(matrix_units_test.cpp TARGET_DIRECTORY ops_tests PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O1;-Wno-unused-function")
