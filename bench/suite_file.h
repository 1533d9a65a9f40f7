#pragma once

#include <string>
#include "weft/bench/suites.h"

namespace weft::bench {

/// Refuses a damaged or newer file, and names it and the place.
Suite read_suite(const std::string& path);

/// The text of a suite file with these cases. Its version is the lowest that can hold it.
std::string suite_json(const std::vector<Case>& cases, const Suite& suite);

}  // namespace weft::bench
