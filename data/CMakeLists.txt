# Parquet is read if Apache Arrow is found. CMAKE_DISABLE_FIND_PACKAGE_Parquet=ON leaves it out.
find_package(Parquet CONFIG QUIET GLOBAL)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 19)
  message(STATUS "Parquet input: Apache Arrow ${Parquet_VERSION}")
  set(parquet Parquet::parquet_shared)
  set_source_files_properties(parquet_rows.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_PARQUET)
else()
  message(STATUS "Parquet input: off, as Apache Arrow 19 or later was not found")
endif()

weft_add_part(data LIBRARIES nlohmann_json::nlohmann_json FastFloat::fast_float ZLIB::ZLIB
              PkgConfig::zstd PkgConfig::xxhash ${parquet})
