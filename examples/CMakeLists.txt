cmake_minimum_required(VERSION 3.25)
project(weft_examples LANGUAGES C CXX)

if(NOT TARGET weft::weft)
  find_package(weft 0.1 REQUIRED)
endif()

foreach(source train.c predict.c custom_network.cpp own_kernel.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft::weft)
endforeach()

weft_add_kernels(own_kernel NAME my_kernels FILES unit_rows.kernel)
