#pragma once

#include <string>
#include "weft/bench/suites.h"

namespace weft::bench {

/// Refuses a damaged or newer file, and names it and the place.
Suite read_suite(const std::string& path);

}  // namespace weft::bench
