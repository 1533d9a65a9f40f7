#pragma once

#include "weft/models/network.h"

// A network of the user's own, as the list of its layers. docs/formats.md has the format.
namespace weft {

/// What such a model has for the name of its architecture.
constexpr std::string_view kCustomModel = "custom";

/// Throws unless network_from_json() would build the same network, but for dropout.
std::string layers_json(const Network& network);

Network network_from_json(std::string_view json, InputShape input,
                          std::vector<std::string> table_names);

}  // namespace weft
