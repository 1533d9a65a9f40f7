#pragma once

#include <string_view>

namespace weft::bench {

std::string_view build_version();
/// The commit of the sources, with "-dirty" if they differ from it; empty outside a repository.
std::string_view build_commit();

}  // namespace weft::bench
