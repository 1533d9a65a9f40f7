#pragma once

#include <string_view>
#include <vector>

#include "weft/data/infer/column_roles.h"
#include "weft/data/infer/evidence.h"

namespace weft {

/// Replaces `values` by the numbers that a cell lists, with NaN for a missing one. Returns the
/// first item that is no number, or else nothing.
std::string_view read_vector(std::string_view cell, std::vector<float>& values);

/// The length of a column's vectors, or 0 if it holds none.
u32 vector_length(const std::string& name, const Sample& sample, const ColumnRole& role,
                  const StatedColumn& stated);

}  // namespace weft
