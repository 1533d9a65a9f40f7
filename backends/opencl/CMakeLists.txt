if(WEFT_OPENCL)
  find_package(OpenCL 1.2 QUIET)
  find_package(CLBlast QUIET)
endif()
if(OpenCL_FOUND AND CLBlast_FOUND)
  set(opencl_and_clblast ON)
endif()
weft_settle_backend(OPENCL opencl_and_clblast
                    "the OpenCL loader and CLBlast (Debian: ocl-icd-opencl-dev libclblast-dev)")
if(NOT WEFT_WITH_OPENCL)
  return()
endif()

add_library(weft_clblast INTERFACE IMPORTED GLOBAL)
target_link_libraries(weft_clblast INTERFACE clblast OpenCL::OpenCL)
target_compile_definitions(weft_clblast INTERFACE CL_TARGET_OPENCL_VERSION=120)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
weft_add_plugin(opencl SOURCES ${sources} LIBRARIES weft_clblast PkgConfig::xxhash
                ${CMAKE_DL_LIBS})
