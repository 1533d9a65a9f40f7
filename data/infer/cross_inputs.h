#pragma once

#include "weft/data/infer/column_roles.h"
#include "weft/data/schema_state.h"

// From the names in --cross to the fields of a schema.
namespace weft {

/// A numeric column with at most this many values, such as a day, is an id too.
constexpr u64 kFewValues = 32;

/// Something that can be crossed, under the name that --cross knows it by.
struct Crossable {
  std::string name;
  CrossInput input;
};

std::vector<Crossable> crossables_of(const Schema::State& state);

/// The most rows of a cross that is not given a number of buckets.
u64 cross_buckets_for(u64 rows);

/// NAME/N is a numeric column in N bins. `flag` is blamed for a name that cannot be crossed.
std::vector<CrossInput> inputs_named(const Schema::State& state,
                                     const std::vector<std::string>& names, std::string_view flag);

/// A remark in brackets on the numeric and date columns that these crosses take in bins, if any.
std::string binned_inputs(const Schema::State& state, std::span<const SchemaField> fields);

/// Adds the field and the table of a cross, for a data set of `rows` training rows. Each
/// combination has its own row, unless they outnumber the buckets.
void add_named_cross(Schema::State& state, const CrossRole& cross, u64 rows);

}  // namespace weft
