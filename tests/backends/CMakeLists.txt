add_library(weft_test_kernels STATIC)
target_link_libraries(weft_test_kernels PRIVATE weft_settings)
weft_add_kernels(weft_test_kernels NAME test_kernels FILES dialect.kernel)
target_include_directories(weft_test_kernels INTERFACE
                           $<TARGET_PROPERTY:weft_test_kernels,BINARY_DIR>/weft_test_kernels_kernels)
target_link_libraries(backends_tests PRIVATE weft_test_kernels)
