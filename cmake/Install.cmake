# A tree that can be moved. Each plugin installs itself, as a component of its own.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# They remember the folders of libraries that are not on the loader's path, such as Arrow's.
set_target_properties(weft weft_tool PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS weft_tool COMPONENT runtime)
install(TARGETS weft EXPORT weft LIBRARY COMPONENT runtime NAMELINK_COMPONENT dev
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# The C++ API, and all that it includes.
set(runtime_headers base device error host_kernel kernel random registry tensor threads
    dialect/cuda dialect/hip dialect/host dialect/opencl)
set(ops_headers staging dense/dense elementwise/elementwise embedding/embedding embedding/id_batch
    embedding/id_shape embedding/tables image/convolution image/image_shape image/max_pool
    interaction/interaction loss/loss optimizer/optimizer)
set(data_headers dataset idx load options schema target)
set(models_headers architectures batch embeddings evaluation explain image_layers layers learner metrics model network
    onnx optimizer options outputs predictor shuffle train trainer vector_files weights workspace)
foreach(folder runtime ops data models)
  foreach(header ${${folder}_headers})
    cmake_path(GET header PARENT_PATH below)
    install(FILES ${folder}/${header}.h COMPONENT dev
            DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft/${folder}/${below})
  endforeach()
endforeach()
install(FILES capi/weft.h TYPE INCLUDE COMPONENT dev)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
configure_package_config_file(cmake/weftConfig.cmake.in weftConfig.cmake
                              INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION ${package} COMPONENT dev)
install(FILES ${PROJECT_BINARY_DIR}/weftConfig.cmake ${PROJECT_BINARY_DIR}/weftConfigVersion.cmake
        cmake/GpuToolkits.cmake cmake/Kernels.cmake DESTINATION ${package} COMPONENT dev)
install(DIRECTORY cmake/kernels DESTINATION ${package} COMPONENT dev)

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/weft.pc.in weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT dev)
