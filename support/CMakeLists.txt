weft_add_part(support LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::archive
              PkgConfig::icu simdjson::simdjson)
