# The PTX interpreter, its own tests, and Weft's compiled CUDA code running on it.

if(TARGET weft_cuda_host)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(FatbinCodecs IMPORTED_TARGET libzstd liblz4)
endif()
if(NOT TARGET PkgConfig::FatbinCodecs OR NOT TARGET own_kernel)
  add_skipped_test(ptx_interpreter ptx)
  add_skipped_test(interpreted_cuda ptx)
  add_skipped_test(instruction_gates ptx)
  return()
endif()

add_library(weft_ptx STATIC accesses.cpp control.cpp fatbin.cpp float_arithmetic.cpp
            integer_arithmetic.cpp interpreter.cpp matrix.cpp program.cpp syntax.cpp
            warp_runner.cpp)
target_link_libraries(weft_ptx PUBLIC weft_simulator PRIVATE PkgConfig::FatbinCodecs)
# A warp's 32 lanes are a few of this machine's vectors.
target_compile_options(weft_ptx PRIVATE -O2 -ftree-vectorize -march=native -fwrapv -fno-trapping-math)

add_library(weft_interpreted_card SHARED ../stand_in/cuda_calls.cpp
            ../stand_in/interpreted_card.cpp)
target_include_directories(weft_interpreted_card SYSTEM PRIVATE ${WEFT_CUDA_INCLUDE_DIR})
target_link_libraries(weft_interpreted_card PRIVATE weft_ptx)
set_target_properties(weft_interpreted_card PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Each PTX that ships, since nvcc compiles them differently.
weft_ptx_architectures(capabilities)
list(TRANSFORM capabilities REPLACE "(.+)" "-gencode=arch=compute_\\1,code=compute_\\1"
     OUTPUT_VARIABLE targets)
foreach(name faults cub_kernels)
  add_custom_command(OUTPUT ${name}.fatbin DEPENDS ${name}.cu VERBATIM
    COMMAND ${WEFT_NVCC} -fatbin -std=c++17 ${targets} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
            -o ${name}.fatbin)
endforeach()
add_executable(ptx_tests interpreter_test.cpp faults.fatbin cub_kernels.fatbin)
target_link_libraries(ptx_tests PRIVATE weft_ptx weft_test_settings)
list(JOIN capabilities , capability_list)
target_compile_definitions(ptx_tests PRIVATE DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
                           WEFT_PTX_CAPABILITIES=${capability_list}
                           WEFT_FATBINS="${CMAKE_CURRENT_BINARY_DIR}")
add_test(NAME ptx_interpreter COMMAND ptx_tests)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_dependencies(ptx_tests weft_interpreted_card weft_tool own_kernel backends_tests)
add_test(NAME interpreted_cuda
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/interpreted_test.py)
set(variables WEFT_TOOL=$<TARGET_FILE:weft_tool> WEFT_BUILD=${PROJECT_BINARY_DIR}
    WEFT_PTX_CAPABILITIES=${capability_list} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
set_tests_properties(interpreted_cuda PROPERTIES ENVIRONMENT "${variables}")

# The counts are those of compute_80, the oldest PTX that has every precision.
add_executable(gates_tests gates_test.cpp)
target_link_libraries(gates_tests PRIVATE weft_test_main)
add_dependencies(gates_tests weft_interpreted_card weft_cuda)
if(NOT 80 IN_LIST capabilities)
  add_skipped_test(instruction_gates ptx)
  return()
endif()
add_test(NAME instruction_gates
         COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/interpret.py --build
                 ${PROJECT_BINARY_DIR} --card 80 $<TARGET_FILE:gates_tests>)
