# `cpack` makes weft, weft-dev and a package for each plugin, so that no vendor's library is ever a
# dependency of the CPU's.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Weft project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME weft)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The library and the command, with the CPU backend.")
set(CPACK_DEBIAN_DEV_DESCRIPTION "C and C++ headers, and files for CMake and pkg-config.")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "weft (= ${PROJECT_VERSION})")

get_target_property(plugins weft_plugins MANUALLY_ADDED_DEPENDENCIES)
if(NOT plugins)
  set(plugins "")
endif()
list(TRANSFORM plugins REPLACE "^weft_" "")
set(CPACK_COMPONENTS_ALL runtime dev ${plugins})
foreach(plugin ${plugins})
  string(TOUPPER ${plugin} name)
  set(CPACK_DEBIAN_${name}_DESCRIPTION "The ${plugin} plugin.")
  set(CPACK_DEBIAN_${name}_PACKAGE_DEPENDS "weft (= ${PROJECT_VERSION})")
endforeach()
list(TRANSFORM plugins PREPEND weft-)
list(JOIN plugins ", " CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS)
set(CPACK_DEBIAN_OPENCL_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
# NVIDIA's driver and toolkit often come from no package. Without them the plugin says so.
set(CPACK_DEBIAN_CUDA_PACKAGE_SHLIBDEPS OFF)
# Arrow's libraries lie beside the plugin, and need only the C++ runtime.
set(CPACK_DEBIAN_PARQUET_PACKAGE_SHLIBDEPS OFF)

include(CPack)
