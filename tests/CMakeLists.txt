find_package(doctest REQUIRED)

add_library(weft_test_settings INTERFACE)
target_link_libraries(weft_test_settings INTERFACE weft_settings doctest::doctest)
target_compile_definitions(weft_test_settings INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           WEFT_TEST_FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(weft_test_settings INTERFACE -O0)

add_library(weft_test_main OBJECT main.cpp)
target_link_libraries(weft_test_main PUBLIC weft_internal weft_test_settings)

# One program for each folder, so that a change rebuilds and reruns little.
foreach(folder runtime backends ops data models bench capi)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    if(WEFT_SANITIZE AND folder STREQUAL data)
      # Only the parts that the readers need, so that CI has the time to build them.
      get_property(libraries GLOBAL PROPERTY WEFT_PART_LIBRARIES)
      target_sources(data_tests PRIVATE main.cpp)
      set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
      target_link_libraries(data_tests PRIVATE weft_test_settings weft_data weft_cpu weft_runtime
                            weft_support ${libraries})
    else()
      target_link_libraries(${folder}_tests PRIVATE weft_test_main)
    endif()
    # The sanitizers are for the library, and make a file of many checks ten times slower to build.
    set_target_properties(${folder}_tests PROPERTIES WEFT_UNINSTRUMENTED ON)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

# Stands for a test that this build lacks. It fails where WEFT_REQUIRE_BACKENDS names `part`.
function(add_skipped_test name part)
  add_test(NAME ${name} COMMAND sh -c "echo 'built without ${part}'
           case ,$WEFT_REQUIRE_BACKENDS, in *,${part},*) exit 1;; esac; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# A folder that needs more than that says so itself.
file(GLOB extras CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(extra ${extras})
  cmake_path(GET extra PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
