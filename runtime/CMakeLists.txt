include(GNUInstallDirs)
include(${PROJECT_SOURCE_DIR}/cmake/Kernels.cmake)

weft_add_part(runtime LIBRARIES ${CMAKE_DL_LIBS})

file(RELATIVE_PATH plugins ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/weft)
target_compile_definitions(weft_runtime PRIVATE WEFT_PROJECT_VERSION="${PROJECT_VERSION}"
                           WEFT_PLUGINS_FROM_PROGRAMS="${plugins}")
