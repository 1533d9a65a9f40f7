add_executable(devices_tests devices_test.cpp)
target_link_libraries(devices_tests PRIVATE weft_test_main)
add_test(NAME devices COMMAND devices_tests)

# The same under ThreadSanitizer. The code that the devices' threads share is built again with it,
# and takes the place of the library's. It goes with no other sanitizer.
if(NOT WEFT_SANITIZE AND NOT WEFT_FUZZ AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB shared CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/models/distributed/*.cpp)
  add_executable(devices_race_tests devices_test.cpp ${shared}
                 ${PROJECT_SOURCE_DIR}/models/training/run.cpp
                 ${PROJECT_SOURCE_DIR}/models/training/run_output.cpp)
  target_link_libraries(devices_race_tests PRIVATE weft_test_main)
  target_compile_options(devices_race_tests PRIVATE -fsanitize=thread)
  target_link_options(devices_race_tests PRIVATE -fsanitize=thread LINKER:--allow-multiple-definition)
  # Its runtime fails to start where the kernel randomises more than 28 bits of an address.
  add_test(NAME devices_race COMMAND sh -c "setarch -R true && exec setarch -R \"$0\"; exec \"$0\""
           $<TARGET_FILE:devices_race_tests>)
endif()

if(NOT WEFT_WITH_MPI OR NOT MPIEXEC_EXECUTABLE)
  add_skipped_test(ranks mpi)
  return()
endif()

# Tests may run as root in a container, and on fewer cores than ranks.
set(launcher ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none)

add_executable(ranks_tests ranks_test.cpp)
target_link_libraries(ranks_tests PRIVATE weft_test_main)
add_test(NAME ranks COMMAND ${launcher} -n 4 $<TARGET_FILE:ranks_tests> --minimal)

add_executable(messages_tests messages_test.cpp)
target_link_libraries(messages_tests PRIVATE weft_test_main)
add_test(NAME messages COMMAND ${launcher} -n 2 $<TARGET_FILE:messages_tests> --minimal)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME mpirun COMMAND Python3::Interpreter -B -m unittest discover -p "*_test.py"
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
list(JOIN launcher " " launcher)
set_tests_properties(mpirun PROPERTIES ENVIRONMENT
  "WEFT_TOOL=$<TARGET_FILE:weft_tool>;WEFT_MPIRUN=${launcher};PYTHONPATH=../cli")
set_tests_properties(ranks messages mpirun PROPERTIES TIMEOUT 600)
