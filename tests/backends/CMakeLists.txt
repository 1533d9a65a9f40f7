add_library(weft_device_checks STATIC device_checks.cpp step_checks.cpp training_run.cpp)
target_link_libraries(weft_device_checks PRIVATE weft_internal doctest::doctest)
target_compile_definitions(weft_device_checks PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(weft_device_checks PRIVATE -O1)
weft_add_kernels(weft_device_checks NAME test_kernels FILES dialect.kernel)
target_include_directories(weft_device_checks INTERFACE
                           ${CMAKE_CURRENT_BINARY_DIR}/weft_device_checks_kernels)
target_link_libraries(backends_tests PRIVATE weft_device_checks)

if(WEFT_WITH_OPENCL)
  add_library(weft_faulty_opencl SHARED faulty_opencl.cpp)
  set_target_properties(weft_faulty_opencl PROPERTIES CXX_VISIBILITY_PRESET default)
  target_include_directories(weft_faulty_opencl SYSTEM PRIVATE
                             $<TARGET_PROPERTY:weft_clblast,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(weft_faulty_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(weft_faulty_opencl PRIVATE ${CMAKE_DL_LIBS})
  # It comes before the loader, so its calls are the ones that the plugin finds.
  target_link_libraries(backends_tests PRIVATE weft_faulty_opencl weft_clblast)
  target_compile_definitions(backends_tests PRIVATE WEFT_TEST_CLBLAST
                             WEFT_FAULTY_OPENCL="$<TARGET_FILE:weft_faulty_opencl>"
                             WEFT_TOOL="$<TARGET_FILE:weft_tool>")
  add_dependencies(backends_tests weft_tool)
endif()

# So that ctest, too, counts a backend with no device as skipped.
foreach(backend opencl cuda hip)
  add_test(NAME ${backend}_device COMMAND backends_tests "--test-case=${backend} has a device")
  set_tests_properties(${backend}_device PROPERTIES SKIP_RETURN_CODE 77
                       FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

add_test(NAME toolkits COMMAND ${CMAKE_COMMAND} "-DGENERATOR=${CMAKE_GENERATOR}"
         -P ${CMAKE_CURRENT_SOURCE_DIR}/toolkits.cmake)

# ThreadSanitizer goes with neither the other sanitizers nor a oneTBB that was built without it.
if(WEFT_SANITIZE)
  add_executable(scheduler_race_tests loop_scheduler_test.cpp)
  target_include_directories(scheduler_race_tests PRIVATE ${WEFT_INCLUDE_DIR})
  target_compile_definitions(scheduler_race_tests PRIVATE DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN)
  target_compile_options(scheduler_race_tests PRIVATE -fsanitize=thread)
  target_link_options(scheduler_race_tests PRIVATE -fsanitize=thread)
  target_link_libraries(scheduler_race_tests PRIVATE doctest::doctest)
  # Its runtime fails to start where the kernel randomises more than 28 bits of an address.
  add_test(NAME scheduler_race COMMAND sh -c "setarch -R true && exec setarch -R \"$0\"; exec \"$0\""
           $<TARGET_FILE:scheduler_race_tests>)
endif()

add_subdirectory(stand_in)
add_subdirectory(ptx)
