# The target weft_python builds, and the component `python` installs, all that a wheel holds.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(weft_python NB_SUPPRESS_WARNINGS native.cpp rows.cpp arrow_frames.cpp
                    models.cpp training.cpp)
target_link_libraries(weft_python PRIVATE weft_internal)
target_link_options(weft_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(weft_python weft_tool)
set(parameters ${CMAKE_CURRENT_BINARY_DIR}/_options.py)
add_custom_command(TARGET weft_python POST_BUILD BYPRODUCTS ${parameters}
                   COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_options.py
                           $<TARGET_FILE_DIR:weft_python> ${parameters})
set_property(TARGET weft_python PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/write_options.py)

# The package is laid out like a prefix, so the module and the command both find the plugins.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY weft DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES _weft_command.py DESTINATION . ${in_wheel})
install(FILES ${parameters} DESTINATION weft/lib ${in_wheel})
install(TARGETS weft_python DESTINATION weft/lib ${in_wheel})
install(TARGETS weft_tool DESTINATION weft/bin ${in_wheel})
get_target_property(plugins weft_plugins MANUALLY_ADDED_DEPENDENCIES)
if(plugins)
  install(TARGETS ${plugins} DESTINATION weft/lib/weft ${in_wheel})
endif()
