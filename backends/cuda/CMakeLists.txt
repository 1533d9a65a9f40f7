if(WEFT_WITH_CUDA)
  # The toolkit of the nvcc that builds the kernels. With no driver, its stub of libcuda links.
  file(REAL_PATH ${WEFT_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH bin)
  find_path(WEFT_CUDA_INCLUDE_DIR cublas_v2.h HINTS ${bin}/../include)
  find_library(WEFT_CUBLAS_LIBRARY cublas HINTS ${bin}/../lib64 ${bin}/../lib)
  find_library(WEFT_CUDA_LIBRARY cuda HINTS ${bin}/../lib64/stubs ${bin}/../lib/stubs
               PATH_SUFFIXES stubs)
  if(WEFT_CUDA_INCLUDE_DIR AND WEFT_CUBLAS_LIBRARY AND WEFT_CUDA_LIBRARY)
    set(cuda_libraries ON)
  endif()
  weft_settle_backend(CUDA cuda_libraries "cuBLAS and libcuda from the CUDA toolkit")
endif()
if(NOT WEFT_WITH_CUDA)
  return()
endif()

list(JOIN WEFT_CUDA_ARCHITECTURES , architectures)
file(GLOB sources CONFIGURE_DEPENDS *.cpp ../gpu/*.cpp)
list(FILTER sources EXCLUDE REGEX "_library\\.cpp$")  # The tests have their own.
add_library(weft_cuda_host OBJECT ${sources})
target_link_libraries(weft_cuda_host PUBLIC weft_settings fmt::fmt ${CMAKE_DL_LIBS})
target_include_directories(weft_cuda_host SYSTEM PUBLIC ${WEFT_CUDA_INCLUDE_DIR})
target_compile_definitions(weft_cuda_host PRIVATE WEFT_CUDA_ARCHITECTURE_LIST=${architectures})

# Linked by name, so that the stub's folder stays out of the plugin's search path.
cmake_path(GET WEFT_CUDA_LIBRARY PARENT_PATH stubs)
weft_add_plugin(cuda SOURCES cublas_library.cpp ../gpu/nccl_library.cpp
                LIBRARIES weft_cuda_host -L${stubs} -lcuda)
cmake_path(GET WEFT_CUBLAS_LIBRARY PARENT_PATH cublas_folder)
set_property(TARGET weft_cuda APPEND PROPERTY INSTALL_RPATH ${cublas_folder})
