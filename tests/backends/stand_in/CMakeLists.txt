# The CUDA and HIP host code, linked against a simulated driver instead of the vendor's. These are
# programs, not plugins, so no user can ever be offered the simulated card.

set(CMAKE_CXX_VISIBILITY_PRESET default)  # The vendors' headers do not export their functions.
add_library(weft_simulator STATIC EXCLUDE_FROM_ALL simulator.cpp simulated_blas.cpp
            ../ptx/global_memory.cpp)
target_link_libraries(weft_simulator PUBLIC weft_settings fmt::fmt)
set(architecture none)
if(WEFT_WITH_HIP)
  list(GET WEFT_HIP_ARCHITECTURES 0 architecture)
endif()
add_compile_definitions(WEFT_BUILT_AMD_CARD="${architecture}")
add_library(weft_stand_in_cases OBJECT EXCLUDE_FROM_ALL cards_test.cpp graph_test.cpp
            host_code_test.cpp host_forms.cpp products_test.cpp ranking_test.cpp sharing_test.cpp
            simulated_nccl.cpp steps_test.cpp training_test.cpp)
target_link_libraries(weft_stand_in_cases PRIVATE weft_test_main weft_device_checks)

foreach(vendor cuda hip)
  if(NOT TARGET weft_${vendor}_host)
    add_skipped_test(${vendor}_stand_in ${vendor}-stand-in)
    continue()
  endif()
  set(program ${vendor}_stand_in_tests)
  add_executable(${program} ${vendor}_calls.cpp ${vendor}_test.cpp)
  target_link_libraries(${program} PRIVATE weft_stand_in_cases weft_simulator weft_${vendor}_host
                        weft_device_checks weft_test_main)
  target_link_options(${program} PRIVATE "LINKER:--export-dynamic-symbol=nccl*")
  add_test(NAME ${vendor}_stand_in COMMAND ${program})
endforeach()

if(TARGET weft_cuda_host)
  target_link_options(cuda_stand_in_tests PRIVATE "LINKER:--export-dynamic-symbol=cublas*")
  find_library(WEFT_NCCL_LIBRARY nccl HINTS ${WEFT_CUDA_INCLUDE_DIR}/../lib)
  if(WEFT_NCCL_LIBRARY)
    target_compile_definitions(cuda_stand_in_tests PRIVATE WEFT_NCCL="${WEFT_NCCL_LIBRARY}")
  endif()
endif()

if(WEFT_WITH_HIP)
  target_sources(hip_stand_in_tests PRIVATE ${PROJECT_SOURCE_DIR}/backends/hip/with_hipblas.cpp
                 ${PROJECT_SOURCE_DIR}/backends/gpu/epilogues.cpp)
  target_compile_definitions(hip_stand_in_tests PRIVATE WEFT_WITH_HIPBLASLT=1)
  target_include_directories(hip_stand_in_tests PRIVATE include)
endif()
