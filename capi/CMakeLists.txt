weft_add_part(capi)
target_compile_definitions(weft_capi PRIVATE WEFT_PROJECT_VERSION="${PROJECT_VERSION}")

# Users include it as <weft.h>, from a build tree as once installed.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft.h ${WEFT_INCLUDE_DIR}/weft.h SYMBOLIC)
