# The server is part of the command, and not of the library.
file(READ openapi.json openapi)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
file(CONFIGURE OUTPUT openapi.h @ONLY CONTENT [[
constexpr const char* kVersion = "@PROJECT_VERSION@";
constexpr const char* kOpenApi = R"json(@openapi@)json";
]])

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_serve STATIC ${sources})
target_include_directories(weft_serve PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(weft_serve PUBLIC weft_internal)
set_source_files_properties(http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
