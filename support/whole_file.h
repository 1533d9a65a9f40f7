#pragma once

#include <string>
#include <string_view>

#include "weft/runtime/base.h"

namespace weft {

/// All of a file, decompressed. Refuses one of over `limit` bytes, and one that expands far more
/// than real data does. `what` names the kind that has this limit, as in "a config".
std::string read_whole_file(const std::string& path, u64 limit, std::string_view what);

}  // namespace weft
