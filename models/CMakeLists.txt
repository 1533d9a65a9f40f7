weft_add_part(models LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
