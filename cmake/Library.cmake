# libweft.so exports the public API alone. The tool and the tests also need what it hides, so they
# link the same objects as weft_internal.

get_property(parts GLOBAL PROPERTY WEFT_PARTS)
get_property(libraries GLOBAL PROPERTY WEFT_PART_LIBRARIES)
list(REMOVE_DUPLICATES libraries)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)

add_library(weft_internal STATIC ${objects})
target_link_libraries(weft_internal PUBLIC weft_settings ${libraries})

add_library(weft SHARED ${objects})
add_library(weft::weft ALIAS weft)
target_link_libraries(weft PRIVATE weft_settings ${libraries})
target_include_directories(weft INTERFACE $<BUILD_INTERFACE:${WEFT_INCLUDE_DIR}>)
target_compile_features(weft INTERFACE cxx_std_20)
set(exports ${CMAKE_CURRENT_LIST_DIR}/weft.map)
target_link_options(weft PRIVATE LINKER:--version-script=${exports}
                    $<$<NOT:$<BOOL:${WEFT_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${exports})

add_dependencies(weft_internal weft_plugins)
add_dependencies(weft weft_plugins)
