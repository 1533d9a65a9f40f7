#pragma once

#include <string>

// Names a file that was given in the place of another kind.
namespace weft {

/// What a reader takes.
enum class Wanted { model, rows, vectors, config, journal, results, suite };

/// Throws "'PATH' is not a file of vectors: it is a Weft model", if its first bytes say what it is,
/// and that cannot be what is wanted. Only a regular file is looked at.
void refuse_other_kinds(const std::string& path, Wanted wanted);

}  // namespace weft
