weft_add_part(bench LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
