weft_add_part(bench LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash hwy::hwy)
weft_add_kernels(weft_bench NAME bench_kernels FILES profile/peak.kernel)

set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
set(write_build_info ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
    -DOUTPUT=${build_info} -P ${CMAKE_CURRENT_SOURCE_DIR}/BuildInfo.cmake)
# Also now, for linters that read the sources of a tree that was never built.
execute_process(COMMAND ${write_build_info})
add_custom_target(weft_build_info COMMAND ${write_build_info} BYPRODUCTS ${build_info}
                  COMMENT "Noting the commit" VERBATIM)
add_dependencies(weft_bench weft_build_info)
target_sources(weft_bench PRIVATE ${build_info})
set_source_files_properties(${build_info} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# `weft compare` looks for these in ../share, from the command, in the build as once installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/weft)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/results ${PROJECT_BINARY_DIR}/share/weft/results SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/results DESTINATION share/weft COMPONENT runtime)
