if(WEFT_WITH_HIP)
  # The ROCm of the hipcc that builds the kernels.
  file(REAL_PATH ${WEFT_HIPCC} hipcc)
  cmake_path(GET hipcc PARENT_PATH bin)
  find_path(WEFT_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${bin}/../include)
  find_library(WEFT_HIP_LIBRARY amdhip64 HINTS ${bin}/../lib)
  find_path(WEFT_HIPBLAS_INCLUDE_DIR hipblas/hipblas.h HINTS ${bin}/../include)
  find_library(WEFT_HIPBLAS_LIBRARY hipblas HINTS ${bin}/../lib)
  find_path(WEFT_HIPBLASLT_INCLUDE_DIR hipblaslt/hipblaslt.h HINTS ${bin}/../include)
  find_library(WEFT_HIPBLASLT_LIBRARY hipblaslt HINTS ${bin}/../lib)
  if(WEFT_HIP_INCLUDE_DIR AND WEFT_HIP_LIBRARY)
    set(hip_runtime ON)
  endif()
  weft_settle_backend(HIP hip_runtime "HIP's runtime (Debian: libamdhip64-dev)")
endif()
if(NOT WEFT_WITH_HIP)
  return()
endif()

list(JOIN WEFT_HIP_ARCHITECTURES , architectures)
file(GLOB sources CONFIGURE_DEPENDS cards.cpp ../gpu/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(epilogues|nccl_library)\\.cpp$")
add_library(weft_hip_host OBJECT ${sources})
target_link_libraries(weft_hip_host PUBLIC weft_settings fmt::fmt ${CMAKE_DL_LIBS})
target_include_directories(weft_hip_host SYSTEM PUBLIC ${WEFT_HIP_INCLUDE_DIR})
target_compile_definitions(weft_hip_host PUBLIC WEFT_VENDOR_HIP __HIP_PLATFORM_AMD__
                           PRIVATE WEFT_HIP_ARCHITECTURE_LIST="${architectures},")

if(NOT WEFT_HIPBLAS_INCLUDE_DIR OR NOT WEFT_HIPBLAS_LIBRARY)
  message(STATUS "Weft: no hipBLAS, so HIP multiplies with the portable kernel")
  weft_add_plugin(hip SOURCES without_hipblas.cpp ../gpu/nccl_library.cpp
                  LIBRARIES weft_hip_host ${WEFT_HIP_LIBRARY})
  return()
endif()

weft_add_plugin(hip SOURCES with_hipblas.cpp ../gpu/nccl_library.cpp
                LIBRARIES weft_hip_host ${WEFT_HIP_LIBRARY} ${WEFT_HIPBLAS_LIBRARY})
target_include_directories(weft_hip SYSTEM PRIVATE ${WEFT_HIPBLAS_INCLUDE_DIR})

# Before ROCm 6, hipBLASLt had types of its own.
if(WEFT_HIPBLASLT_INCLUDE_DIR AND WEFT_HIPBLASLT_LIBRARY)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES
      ${WEFT_HIPBLASLT_INCLUDE_DIR} ${WEFT_HIPBLAS_INCLUDE_DIR} ${WEFT_HIP_INCLUDE_DIR})
  set(CMAKE_REQUIRED_DEFINITIONS -D__HIP_PLATFORM_AMD__)
  check_cxx_source_compiles("#include <hipblaslt/hipblaslt.h>
    int main() { return sizeof hipblasLtMatmulDescCreate(nullptr, HIPBLAS_COMPUTE_32F, HIP_R_32F); }"
    WEFT_HIPBLASLT_FITS)
endif()
target_compile_definitions(weft_hip PRIVATE WEFT_WITH_HIPBLASLT=$<BOOL:${WEFT_HIPBLASLT_FITS}>)
if(WEFT_HIPBLASLT_FITS)
  target_sources(weft_hip PRIVATE ../gpu/epilogues.cpp)
  target_include_directories(weft_hip SYSTEM PRIVATE ${WEFT_HIPBLASLT_INCLUDE_DIR})
  target_link_libraries(weft_hip PRIVATE ${WEFT_HIPBLASLT_LIBRARY})
else()
  message(STATUS "Weft: no hipBLASLt, so HIP adds biases in a launch of their own")
endif()
