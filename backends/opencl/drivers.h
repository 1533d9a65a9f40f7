#pragma once

#include <string>
#include <vector>

namespace weft::opencl {

/// A line for each installed driver (ICD) that does not load, with the reason. The loader passes
/// over them in silence.
std::vector<std::string> unloadable_drivers();

}  // namespace weft::opencl
