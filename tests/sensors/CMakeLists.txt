# The readers of a card's sensors need no toolkit. This NVML is found by dlopen, as it is loaded.
add_library(nvml_stand_in SHARED nvml_stand_in.cpp)
set_target_properties(nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nvml_stand_in PRIVATE weft_settings)
add_executable(sensors_tests sensors_test.cpp ${PROJECT_SOURCE_DIR}/backends/gpu/sensors.cpp)
target_link_libraries(sensors_tests PRIVATE weft_test_main nvml_stand_in ${CMAKE_DL_LIBS})
add_test(NAME sensors COMMAND sensors_tests)
