#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/schema.h"

// The names under which a table's rows are exported and imported. A row with an id goes by it; the
// others are <missing>, <other> and, of a hashed column, <bucket:K/N>, which no id is mistaken for.
namespace weft {

/// Of every row but the out-of-vocabulary one, in order.
std::vector<std::string> row_names(const Schema& schema, u32 table);

/// The row that each name or id stands for, if any. Throws on the buckets of a table of another
/// size.
std::vector<std::optional<u64>> rows_named(const Schema& schema, u32 table,
                                           const std::vector<std::string>& names);

/// Where `id` is among exported names: under itself, or under the bucket that it is hashed to.
std::optional<std::size_t> find_name(const std::vector<std::string>& names, std::string_view id);

}  // namespace weft
