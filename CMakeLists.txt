cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Trains wide embedding networks on CUDA, HIP, OpenCL and oneTBB")

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_PYTHON "Build the Python module, as `pip install` does" OFF)
option(WEFT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WEFT_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

include(cmake/BuildSettings.cmake)
include(cmake/Dependencies.cmake)

# Each folder may include only those before it.
foreach(folder support runtime backends ops data models bench capi)
  add_subdirectory(${folder})
endforeach()
include(cmake/Library.cmake)
add_subdirectory(serve)
add_subdirectory(cli)
include(cmake/Install.cmake)

if(WEFT_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_subdirectory(examples EXCLUDE_FROM_ALL)
  include(cmake/Packages.cmake)
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
