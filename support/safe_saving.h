#pragma once

#include <string>
#include <utility>
#include <vector>

#include "weft/runtime/base.h"

// For files that took long to make.
namespace weft {

/// Throws unless files of these sizes can all be written now, beside what they replace.
void check_room(const std::vector<std::pair<std::string, u64>>& paths_and_bytes);

using SaveTo = FunctionRef<void(const std::string& path)>;

/// Calls `save` with a new path beside `path`, then in each temporary folder, until one takes the
/// file. Returns that path, or nothing.
std::string rescue(const std::string& path, SaveTo save);

/// Throws `failure`, the reason that `path` was not saved, with where the file was rescued to.
[[noreturn]] void fail_after_rescue(const std::string& failure, const std::string& path,
                                    SaveTo save);

/// Saves a model at `path`, or else fails after a rescue.
void save_or_rescue(const std::string& path, SaveTo save);

}  // namespace weft
