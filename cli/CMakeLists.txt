file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_tool ${sources})
set_target_properties(weft_tool PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_tool PRIVATE weft_serve CLI11::CLI11)
# CLI11 is slow to optimise and parses a few words once.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}"
                            SKIP_UNITY_BUILD_INCLUSION ON)
