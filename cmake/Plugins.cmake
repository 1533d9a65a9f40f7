# weft_add_plugin(NAME [NO_DEVICES] SOURCES file... LIBRARIES lib...) builds
# lib/weft/libweft-NAME.so. It links nothing of libweft.so, and exports two functions.
function(weft_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin NO_DEVICES "" "SOURCES;LIBRARIES")
  set(target weft_${name})
  set(exports ${PROJECT_SOURCE_DIR}/backends/plugin.map)
  add_library(${target} MODULE ${plugin_SOURCES} ${PROJECT_SOURCE_DIR}/backends/plugin_version.cpp)
  if(NOT plugin_NO_DEVICES)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/backends/plugin.cpp)
  endif()
  target_link_libraries(${target} PRIVATE weft_settings fmt::fmt ${plugin_LIBRARIES})
  target_compile_definitions(${target} PRIVATE WEFT_PROJECT_VERSION="${PROJECT_VERSION}")
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports}
                      $<$<NOT:$<BOOL:${WEFT_SANITIZE}>>:LINKER:--no-undefined>)
  # A toolkit's folder is seldom on the loader's path, so the installed plugin remembers it too.
  # CMake would pad a build tree's own path with an empty entry, which means the working directory.
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME weft-${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft
    LINK_DEPENDS ${exports} INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/weft COMPONENT ${name})
  # Whatever holds the registry needs its plugins at run time.
  add_dependencies(weft_plugins ${target})
endfunction()

add_custom_target(weft_plugins)
