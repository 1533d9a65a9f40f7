# Parquet is read if Apache Arrow is found. CMAKE_DISABLE_FIND_PACKAGE_Parquet=ON leaves it out.
find_package(Parquet CONFIG QUIET GLOBAL)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 19)
  message(STATUS "Parquet input: Apache Arrow ${Parquet_VERSION}")
  # A conda prefix holds its own zlib, fmt and more. Their headers must not hide those we link to.
  set(parquet $<LINK_ONLY:Parquet::parquet_shared>)
  get_target_property(folders Arrow::arrow_shared INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM folders PREPEND -idirafter)
  set_source_files_properties(read/parquet_rows.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_PARQUET
                              COMPILE_OPTIONS "${folders}")
else()
  message(STATUS "Parquet input: off, as Apache Arrow 19 or later was not found")
endif()

weft_add_part(data LIBRARIES nlohmann_json::nlohmann_json FastFloat::fast_float
              PkgConfig::xxhash ${parquet})
