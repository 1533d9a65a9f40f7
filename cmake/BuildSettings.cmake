# Compiler settings, and the function that makes each folder a part of the library.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 48)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Headers are included as "weft/FOLDER/NAME.h", in the source tree as once installed.
set(WEFT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${WEFT_INCLUDE_DIR}/weft)
foreach(folder support runtime backends ops data models bench capi serve cli tests)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${WEFT_INCLUDE_DIR}/weft/${folder} SYMBOLIC)
endforeach()

add_library(weft_settings INTERFACE)
target_include_directories(weft_settings INTERFACE ${WEFT_INCLUDE_DIR})
# Without contraction, a vector body and its scalar tail round alike wherever work is split.
target_compile_options(weft_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
  $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
# A project that fetches Weft may set no build type, and would get a library many times slower.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
  target_compile_options(weft_settings INTERFACE -O2)
endif()
if(WEFT_SANITIZE)
  # AddressSanitizer finds what the checks that are left out would, and they slow the build.
  set(checks -fsanitize=address,undefined -fno-sanitize=null,vptr,object-size
             -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(weft_settings INTERFACE
    "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:WEFT_UNINSTRUMENTED>>>:${checks}>")
  target_compile_definitions(weft_settings INTERFACE WEFT_ADDRESS_SANITIZER=1)
  target_link_options(weft_settings INTERFACE -fsanitize=address,undefined)
endif()

# weft_add_part(NAME [LIBRARIES lib...]) builds every .cpp at or below this folder as weft_NAME.
# Files named *_cpu.cpp are compiled once for each instruction set by Highway.
function(weft_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(NOT sources)
    return()
  endif()
  add_library(weft_${name} OBJECT ${sources})
  target_link_libraries(weft_${name} PRIVATE weft_settings fmt::fmt ${part_LIBRARIES})
  list(FILTER sources INCLUDE REGEX "_cpu\\.cpp$")
  # Clang takes many minutes to optimise these with a fuzzer's checks in them.
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;$<$<BOOL:${WEFT_FUZZ}>:-O0>")
  set_property(GLOBAL APPEND PROPERTY WEFT_PARTS weft_${name})
  set_property(GLOBAL APPEND PROPERTY WEFT_PART_LIBRARIES fmt::fmt ${part_LIBRARIES})
endfunction()
