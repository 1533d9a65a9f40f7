# A tree that can be moved. Each plugin installs itself, as a component of its own.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# They remember the folders of libraries that are not on the loader's path, such as Arrow's.
set_target_properties(weft weft_tool PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS weft_tool COMPONENT runtime)
install(TARGETS weft EXPORT weft LIBRARY COMPONENT runtime NAMELINK_COMPONENT dev
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# Installs a header with all that it includes.
function(weft_install_header header)
  get_property(installed GLOBAL PROPERTY WEFT_INSTALLED_HEADERS)
  if(header IN_LIST installed)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY WEFT_INSTALLED_HEADERS ${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft/${folder} COMPONENT dev)
  file(STRINGS ${header} includes REGEX "^#include \"weft/")
  list(TRANSFORM includes REPLACE "^#include \"weft/([^\"]+)\".*" "\\1")
  foreach(included ${includes})
    weft_install_header(${included})
  endforeach()
endfunction()

# Those that the manual shows, and those that kernels are built with.
foreach(header
    runtime/device_shares runtime/error runtime/registry
    runtime/dialect/cuda runtime/dialect/hip runtime/dialect/host runtime/dialect/opencl
    runtime/dialect/tile runtime/dialect/waves
    runtime/dialect/shared_launch runtime/dialect/parameter_block
    ops/dense/dense ops/elementwise/elementwise ops/embedding/embedding ops/image/convolution
    ops/image/max_pool ops/interaction/interaction ops/loss/loss ops/optimizer/optimizer
    ops/normalization/normalization ops/sequence/sequence
    data/idx data/load
    models/architectures models/embeddings models/explain models/image_layers models/layers
    models/learner models/onnx models/outputs models/predictor models/recommender models/shuffle
    models/sequence_layers models/train models/trainer)
  weft_install_header(${header}.h)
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
