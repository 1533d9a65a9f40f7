# A libFuzzer program for each NAME_fuzz.cpp. scripts/fuzz configures, builds and runs them.
option(WEFT_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
if(NOT WEFT_FUZZ)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  if(name MATCHES "^(model|small_files)_")
    target_link_libraries(${name} PRIVATE weft_internal)
  else()
    # The readers need none of the kernels, which are slow to build with sanitizers.
    target_link_libraries(${name} PRIVATE weft_support weft_data weft_settings fmt::fmt)
  endif()
endforeach()
