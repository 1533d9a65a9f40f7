# Finds the compilers of the CUDA and HIP forms of kernels. No GPU is needed.
include_guard(GLOBAL)

foreach(backend CUDA HIP OPENCL)
  set(WEFT_${backend} AUTO CACHE STRING "Build for ${backend}: AUTO, ON or OFF")
  set_property(CACHE WEFT_${backend} PROPERTY STRINGS AUTO ON OFF)
endforeach()
set(WEFT_CUDA_ARCHITECTURES 75 80 90 CACHE STRING
    "Compute capabilities to build machine code for, oldest first; the first and last get PTX too")

# weft_settle_backend(BACKEND FOUND NEEDS) sets WEFT_WITH_<BACKEND> from its option and whether
# what it needs was found.
function(weft_settle_backend backend found needs)
  string(TOUPPER "${WEFT_${backend}}" choice)
  if(choice AND ${found})
    set(WEFT_WITH_${backend} ON CACHE INTERNAL "")
    return()
  endif()
  set(WEFT_WITH_${backend} OFF CACHE INTERNAL "")
  if(choice STREQUAL "AUTO")
    message(STATUS "Weft: building without ${backend}, which needs ${needs}")
  elseif(choice)
    message(FATAL_ERROR "WEFT_${backend} is ${WEFT_${backend}}, but it needs ${needs}")
  endif()
endfunction()

if(WEFT_CUDA)
  find_program(WEFT_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
weft_settle_backend(CUDA WEFT_NVCC "nvcc from the CUDA toolkit")

if(WEFT_HIP)
  find_program(WEFT_HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
endif()
weft_settle_backend(HIP WEFT_HIPCC "hipcc")

# AMD has no PTX, so a card runs only what was built for it. Newer compilers know more cards.
set(amd_cards gfx908 gfx90a gfx1030)
if(WEFT_WITH_HIP AND NOT WEFT_HIP_ARCHITECTURES)
  execute_process(COMMAND ${WEFT_HIPCC} --version OUTPUT_VARIABLE hip_version ERROR_QUIET)
  string(REGEX MATCH "HIP version: ([0-9]+\\.[0-9]+)" hip_version "${hip_version}")
  if(hip_version AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 5.7)
    list(APPEND amd_cards gfx1100)
  endif()
  if(hip_version AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 6.0)
    list(APPEND amd_cards gfx942)
  endif()
endif()
set(WEFT_HIP_ARCHITECTURES ${amd_cards} CACHE STRING "AMD GPUs to build code for")
