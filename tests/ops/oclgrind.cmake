# Runs the small conformance suite of TESTS in Oclgrind. The simulator exits with 0 whatever it
# finds, so this fails if it wrote anything to its log.
cmake_minimum_required(VERSION 3.25)

find_program(oclgrind oclgrind)
if(NOT oclgrind OR NOT HAS_OPENCL)
  set(reason "it needs the oclgrind program and a build with OpenCL")
  if(",$ENV{WEFT_REQUIRE_BACKENDS}," MATCHES ",oclgrind,")
    message(FATAL_ERROR "WEFT_REQUIRE_BACKENDS names oclgrind, but ${reason}")
  endif()
  message("SKIPPED on oclgrind: ${reason}")
  return()
endif()

set(log ${CMAKE_CURRENT_BINARY_DIR}/oclgrind.log)
set(ENV{WEFT_CACHE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/oclgrind_cache)
file(REMOVE_RECURSE ${log} $ENV{WEFT_CACHE_DIR})
execute_process(
  COMMAND ${oclgrind} --data-races --uniform-writes --uninitialized --check-api --max-errors 20
          --log ${log} ${TESTS} --no-skip "--test-case=*under Oclgrind"
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT status EQUAL 0 OR NOT output MATCHES "test cases: +1 \\| +1 passed")
  message(SEND_ERROR "The suite did not pass (${status}):\n${output}")
endif()
file(READ ${log} reports)
if(NOT reports STREQUAL "")
  message(FATAL_ERROR "Oclgrind reported:\n${reports}")
endif()
