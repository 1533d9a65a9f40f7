weft_add_part(data LIBRARIES nlohmann_json::nlohmann_json FastFloat::fast_float ZLIB::ZLIB
              PkgConfig::zstd PkgConfig::xxhash)
