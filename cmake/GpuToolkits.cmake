# Finds the compilers of the CUDA and HIP forms of kernels. No GPU is needed.
include_guard(GLOBAL)

foreach(backend CUDA HIP OPENCL)
  set(WEFT_${backend} AUTO CACHE STRING "Build for ${backend}: AUTO, ON or OFF")
  set_property(CACHE WEFT_${backend} PROPERTY STRINGS AUTO ON OFF)
endforeach()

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

# weft_try_kernel(COMPLAINT COMMAND...) compiles an empty kernel. It sets COMPLAINT to what the
# compiler said if that fails, and to nothing if it works.
function(weft_try_kernel complaint)
  set(stem ${CMAKE_BINARY_DIR}/CMakeFiles/weft_try_kernel)
  file(WRITE ${stem}.cu "extern \"C\" __attribute__((global)) void nothing() {}\n")
  execute_process(COMMAND ${ARGN} ${stem}.cu -o ${stem}.bin RESULT_VARIABLE status
                  OUTPUT_VARIABLE output ERROR_VARIABLE output)
  set(${complaint} "" PARENT_SCOPE)
  if(NOT status EQUAL 0)
    set(${complaint} "but a trial ended with ${status}:\n${output}" PARENT_SCOPE)
  endif()
endfunction()

# weft_settle_compiler(BACKEND COMPILER NEEDS FLAGS...) is weft_settle_backend for a compiler, which
# must also work: nvcc, for one, rejects a host compiler that is newer than it knows.
function(weft_settle_compiler backend compiler needs)
  set(works OFF)
  if(WEFT_${backend} AND compiler)
    if(NOT WEFT_${backend}_TRIED STREQUAL "${compiler};${ARGN}")
      weft_try_kernel(complaint ${compiler} ${ARGN})
    endif()
    if(complaint)
      string(APPEND needs " that can compile a kernel, ${complaint}")
    else()
      set(WEFT_${backend}_TRIED "${compiler};${ARGN}" CACHE INTERNAL "")
      set(works ON)
    endif()
  endif()
  weft_settle_backend(${backend} works "${needs}")
endfunction()

if(WEFT_CUDA)
  find_program(WEFT_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
weft_settle_compiler(CUDA "${WEFT_NVCC}" "an nvcc from the CUDA toolkit" -fatbin -std=c++17)

# A driver that is older than the toolkit refuses its PTX, so Blackwell gets machine code too.
if(WEFT_WITH_CUDA AND NOT WEFT_CUDA_ARCHITECTURES)
  execute_process(COMMAND ${WEFT_NVCC} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  set(nvidia_cards 75 80)
  foreach(card 90 100 120)
    if(known MATCHES "sm_${card}\n")
      list(APPEND nvidia_cards ${card})
    endif()
  endforeach()
  set(WEFT_CUDA_ARCHITECTURES ${nvidia_cards} CACHE STRING
      "Compute capabilities to build machine code for, oldest first; the ends and 80 get PTX too" FORCE)
endif()

if(WEFT_HIP)
  find_program(WEFT_HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
endif()
set(first_amd_card gfx908)
if(WEFT_HIP_ARCHITECTURES)
  list(GET WEFT_HIP_ARCHITECTURES 0 first_amd_card)
endif()
weft_settle_compiler(HIP "${WEFT_HIPCC}" "a hipcc" --genco --offload-arch=${first_amd_card})

# AMD has no PTX, so a card runs only what was built for it. The newer cards are added where the
# compiler has them, from the first release whose runtime drives any of them.
if(WEFT_WITH_HIP AND NOT WEFT_HIP_ARCHITECTURES)
  set(amd_cards gfx908 gfx90a gfx1030)
  execute_process(COMMAND ${WEFT_HIPCC} --version OUTPUT_VARIABLE hip_version ERROR_QUIET)
  string(REGEX MATCH "HIP version: ([0-9]+\\.[0-9]+)" hip_version "${hip_version}")
  if(hip_version AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 5.7)
    foreach(card gfx942 gfx950 gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201)
      weft_try_kernel(complaint ${WEFT_HIPCC} --genco --offload-arch=${card})
      if(NOT complaint)
        list(APPEND amd_cards ${card})
      endif()
    endforeach()
    unset(complaint)
  endif()
  set(WEFT_HIP_ARCHITECTURES ${amd_cards} CACHE STRING "AMD GPUs to build code for" FORCE)
endif()
