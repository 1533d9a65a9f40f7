#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/schema.h"

// The names under which a table's rows are exported and imported. A row with an id goes by it; the
// others are <missing>, <other> and, of a hashed column, <bucket:K/N>, which no id is mistaken for.
namespace weft {

/// Of any row but the out-of-vocabulary one.
std::string row_name(const Schema& schema, u32 table, u64 row);

/// The row that each name or id stands for, if any. Throws on the buckets of a table of another
/// size.
std::vector<std::optional<u64>> rows_named(const Schema& schema, u32 table,
                                           const std::vector<std::string>& names);

/// Where `id` is among exported names: under itself, or under the bucket that it is hashed to.
std::optional<u64> find_name(u64 count, FunctionRef<std::string(u64)> name_at, std::string_view id);

}  // namespace weft
