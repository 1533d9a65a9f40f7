#include "weft/models/inference/row_names.h"

#include <algorithm>

#include "weft/data/schema_state.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using TableKind = SchemaTable::Kind;

constexpr std::string_view kMissingName = "<missing>";
constexpr std::string_view kOtherName = "<other>";
constexpr std::string_view kBucketOpening = "<bucket:";

struct Bucket {
  u64 number;  ///< From 1, as its row is.
  u64 count;

  std::string name() const { return fmt::format("{}{}/{}>", kBucketOpening, number, count); }
};

std::optional<Bucket> bucket_named(std::string_view name) {
  const std::size_t slash = name.find('/');
  if (!name.starts_with(kBucketOpening) || !name.ends_with('>') || slash == std::string_view::npos)
    return {};
  const u64 number = parse_count(name.substr(0, slash).substr(kBucketOpening.size())).value_or(0);
  const u64 count = parse_count(name.substr(slash + 1, name.size() - slash - 2)).value_or(0);
  if (number == 0 || number > count) return {};
  return Bucket{number, count};
}

/// Version 0.1 exported buckets as their bare numbers, all of them and in order.
bool are_bare_buckets(const std::vector<std::string>& names, u64 buckets) {
  u64 number = 0;
  return names.size() == buckets && std::ranges::all_of(names, [&](const std::string& name) {
           return name == std::to_string(++number);
         });
}

std::optional<u64> row_named(const Schema& schema, u32 index, std::string_view name) {
  const SchemaTable& table = schema.state().tables[index];
  if (table.kind == TableKind::hashed) {
    const std::optional<Bucket> bucket = bucket_named(name);
    if (!bucket) return schema.row_of(index, name == kMissingName ? "" : name);
    if (bucket->count == table.rows - 1) return bucket->number;
    fail(ErrorCode::bad_input,
         "the vectors for {0} are of {1} hash buckets, and the column has {2}; give it "
         "--hash-buckets {1}",
         shown(table.name), bucket->count, table.rows - 1);
  }
  if (table.kind == TableKind::values && name == kMissingName) return SchemaTable::kMissingRow;
  if (table.kind == TableKind::values && name == kOtherName) return SchemaTable::kOtherRow;
  const std::optional<u64> row = schema.row_of(index, name);
  return !row && name == kMissingName ? schema.row_of(index, "") : row;
}

}  // namespace

std::string row_name(const Schema& schema, u32 table, u64 row) {
  if (std::optional<std::string> id = schema.id_of(table, row)) return std::move(*id);
  const SchemaTable& entry = schema.state().tables.at(table);
  if (entry.kind == TableKind::hashed) return Bucket{row, entry.rows - 1}.name();
  if (entry.kind == TableKind::cross) return std::to_string(row);
  if (entry.kind == TableKind::values && row == SchemaTable::kOtherRow)
    return std::string(kOtherName);
  // The missing id is the empty one, and goes by that where a real id has taken its name.
  return schema.row_of(table, kMissingName) ? "" : std::string(kMissingName);
}

std::vector<std::optional<u64>> rows_named(const Schema& schema, u32 table,
                                           const std::vector<std::string>& names) {
  const SchemaTable& entry = schema.state().tables.at(table);
  const bool bare = entry.kind == TableKind::hashed && are_bare_buckets(names, entry.rows - 1);
  // The empty id is the missing one, so beside it <missing> is a real id.
  const bool has_empty = std::ranges::count(names, "") > 0;
  std::vector<std::optional<u64>> rows;
  rows.reserve(names.size());
  for (const std::string& name : names) {
    rows.push_back(bare                                ? rows.size() + 1
                   : has_empty && name == kMissingName ? schema.row_of(table, name)
                                                       : row_named(schema, table, name));
  }
  return rows;
}

std::optional<u64> find_name(u64 count, FunctionRef<std::string(u64)> name_at,
                             std::string_view id) {
  const auto find = [&](std::string_view name) -> std::optional<u64> {
    for (u64 index = 0; index < count; ++index) {
      if (name_at(index) == name) return index;
    }
    return {};
  };
  if (const std::optional<u64> found = find(id); found || count == 0) return found;
  const std::optional<Bucket> first = bucket_named(name_at(0));
  if (!first) return {};
  const u64 row =
      1 + hash_of_id(id == kMissingName ? "" : id, ReadingRules::current) % first->count;
  return find(Bucket{row, first->count}.name());
}

}  // namespace weft
