weft_add_part(data LIBRARIES nlohmann_json::nlohmann_json FastFloat::fast_float PkgConfig::xxhash
              PkgConfig::icu simdjson::simdjson ${WEFT_CCTZ_LIBRARY})
