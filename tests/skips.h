#pragma once

#include <map>
#include <string>

namespace weft::test {

/// The backends that the running case has had to do without, and why. main.cpp counts them.
inline std::map<std::string, std::string> skipped_backends;

}  // namespace weft::test
