#pragma once

#include <algorithm>

#include "weft/data/schema_state.h"

// What most of a network's inputs are, where that calls for other defaults.
namespace weft {

/// Whether the terms of texts have more rows than all the columns' ids, and more than a few.
inline bool has_mostly_terms(const Schema& schema) {
  constexpr u64 kFewTerms = 256;
  u64 terms = 0;
  u64 ids = 0;
  for (const SchemaTable& table : schema.state().tables) {
    terms += table.kind == SchemaTable::Kind::terms ? table.rows : 0;
    ids += table.kind <= SchemaTable::Kind::hashed ? table.rows : 0;
  }
  return terms > std::max(ids, kFewTerms);
}

/// Whether three in four numbers are components of long vectors. The model that made those has
/// made them fit a linear layer, and a piecewise-linear encoding only adds weights to overfit.
inline bool has_mostly_vectors(const Schema& schema) {
  constexpr u64 kLongVector = 32;
  u64 components = 0;
  for (const SchemaColumn& column : schema.state().columns)
    components += column.dimensions >= kLongVector ? column.dimensions : 0;
  return 4 * components > 3 * schema.state().numbers.size();
}

}  // namespace weft
