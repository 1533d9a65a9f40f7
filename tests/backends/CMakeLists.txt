add_library(weft_device_checks STATIC device_checks.cpp training_run.cpp)
target_link_libraries(weft_device_checks PRIVATE weft_internal doctest::doctest)
target_compile_definitions(weft_device_checks PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(weft_device_checks PRIVATE -O1)
weft_add_kernels(weft_device_checks NAME test_kernels FILES dialect.kernel)
target_include_directories(weft_device_checks INTERFACE
                           ${CMAKE_CURRENT_BINARY_DIR}/weft_device_checks_kernels)
target_link_libraries(backends_tests PRIVATE weft_device_checks)

if(WEFT_WITH_OPENCL)
  target_link_libraries(backends_tests PRIVATE weft_clblast)
  target_compile_definitions(backends_tests PRIVATE WEFT_TEST_CLBLAST)
endif()

add_subdirectory(stand_in)
