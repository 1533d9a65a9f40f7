#include "weft/models/training/cached_tables.h"

#include <algorithm>

namespace weft {
namespace {

std::vector<Tables> with_states(const Weights& weights, const Optimizer& optimizer) {
  std::vector<Tables> arrays = weights.tables;
  for (const TableState& state : optimizer.table_states())
    arrays.insert(arrays.end(), {state.first, state.second});
  return arrays;
}

std::vector<bool> trained_tables(const Network& tower) {
  std::vector<bool> trained(tower.table_names().size());
  for (const Network::TableSetInfo& set : tower.table_sets()) {
    for (std::size_t table = 0; table < trained.size(); ++table)
      trained[table] = trained[table] || !set.shapes[table].frozen;
  }
  return trained;
}

}  // namespace

CachedTables::CachedTables(Device& device, const Network& tower, const Weights& weights,
                           const BatchCapacity& capacity, WorkspaceOptions options,
                           const OptimizerSettings& settings, u64 cache_bytes)
    : tower_(tower),
      network_(tower.renumbered(heights(tower, capacity, settings, cache_bytes))),
      cached_(weights.with_new_tables(device, network_)),
      space_(device, network_, cached_, capacity, std::move(options)),
      whole_optimizer_(device, tower, weights, settings),
      optimizer_(whole_optimizer_.for_cache(device, cached_)),
      cache_(device, space_.batch().ids(), with_states(weights, whole_optimizer_),
             with_states(cached_, optimizer_), trained_tables(tower)) {}

// Under Zipf's law, a table's n-th row is used in proportion to the table's ids over n. So the rows
// that are worth most are, for each table, a common multiple of what one batch can use.
std::vector<u64> CachedTables::heights(const Network& tower, const BatchCapacity& capacity,
                                       const OptimizerSettings& settings, u64 cache_bytes) {
  constexpr u64 kOneBatch = 64;
  const std::vector<u64>& whole = tower.input().ids.table_rows;
  const std::vector<u64> least = capacity.distinct_rows(tower.input().ids);
  const auto heights_at = [&](u64 multiple) {
    std::vector<u64> rows;
    rows.reserve(whole.size());
    for (std::size_t table = 0; table < whole.size(); ++table)
      rows.push_back(std::min(whole[table], least[table] * multiple / kOneBatch));
    return rows;
  };
  const auto bytes_of = [&](const Network& network) {
    return network.weight_bytes() + Optimizer::state_bytes(network, settings);
  };
  const u64 dense_bytes = bytes_of(tower.renumbered(heights_at(0)));
  u64 fitting = kOneBatch;
  for (u64 stride = u64{1} << 31; stride > 0; stride /= 2) {
    if (bytes_of(tower.renumbered(heights_at(fitting + stride))) - dense_bytes <= cache_bytes)
      fitting += stride;
  }
  return heights_at(fitting);
}

}  // namespace weft
