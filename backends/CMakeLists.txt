include(${PROJECT_SOURCE_DIR}/cmake/Plugins.cmake)

add_subdirectory(cpu)
add_subdirectory(opencl)
add_subdirectory(cuda)
add_subdirectory(hip)
add_subdirectory(mpi)
add_subdirectory(parquet)
