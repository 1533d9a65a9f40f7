#include "weft/models/training/table_placement.h"

#include "weft/models/distributed/process_group.h"
#include "weft/models/step/table_cache.h"
#include "weft/models/step/training_set.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// What some of a tower's weights take, and their optimiser's state.
struct HeldBytes {
  u64 weights = 0;
  u64 state = 0;
};

HeldBytes bytes_with_rows(const Network& tower, const std::vector<u64>& rows,
                          const OptimizerSettings& settings) {
  const Network network = tower.renumbered(rows);
  return {network.weight_bytes(), Optimizer::state_bytes(network, settings)};
}

/// A tower whose tables are cached.
struct CacheNeeds {
  CacheNeeds(const Network& tower, const BatchCapacity& capacity, const LearnerSettings& settings) {
    const IdShape& ids = tower.input().ids;
    dense = bytes_with_rows(tower, std::vector<u64>(ids.table_rows.size()), settings.optimizer);
    const auto of_tables = [&](const std::vector<u64>& rows) -> HeldBytes {
      const HeldBytes all = bytes_with_rows(tower, rows, settings.optimizer);
      return {all.weights - dense.weights, all.state - dense.state};
    };
    tables = of_tables(ids.table_rows);
    least_cache = of_tables(capacity.distinct_rows(ids));
    for (const u64 count : ids.table_rows) rows += count;
    const u64 dropout_counts = settings.id_dropout > 0 ? rows * sizeof(std::uint16_t) : 0;
    beside_cache = dense.state + Workspace::estimate_bytes(tower, capacity, true) + dropout_counts;
  }

  HeldBytes dense;
  HeldBytes tables;
  HeldBytes least_cache;
  u64 rows = 0;
  u64 beside_cache = 0;  ///< On the device, but for the dense weights.
};

std::vector<CacheNeeds> needs_of(const Network& network, const TrainingSet& set,
                                 const LearnerSettings& settings) {
  std::vector<CacheNeeds> needs;
  for (const Network& tower : network.towers())
    needs.emplace_back(tower, set.capacity(static_cast<u32>(needs.size()), 1), settings);
  return needs;
}

std::string with_count(u64 bytes) {
  return fmt::format("{} ({} bytes)", format_bytes(bytes), bytes);
}

}  // namespace

std::string place_tables(Network& network, const Device& device, const TrainingSet& set,
                         const TrainerSettings& settings, u64 networks) {
  const u64 free = device.status().free_bytes;
  const u64 resident = Trainer::estimate_bytes(network, set, settings) +
                       checked_product(network.weight_bytes(), networks - 1);
  // The rows, their plans and validation need a little too.
  const bool fits = resident <= free - free / 16;
  if (network.sharing() != nullptr) {
    ProcessGroup& group = network.sharing()->group;
    const bool moves = group.any(!fits && &device != &group.host());
    if (moves) group.hold_on_host();
    Trainer::check_fits(group.holder(), network, set, settings, networks);
    return moves ? "tables: a share does not fit its device, so all stay in host memory, and each "
                   "step's rows cross the bus"
                 : "";
  }
  if (fits) return {};

  constexpr u64 kBytesToTrackRow = 8;
  const u64 copies = networks + (settings.average_epochs > 0 ? 1 : 0);
  u64 on_device = 0;
  u64 on_host = 0;
  for (const CacheNeeds& tower : needs_of(network, set, settings.learner)) {
    on_device += copies * tower.dense.weights + tower.beside_cache + tower.least_cache.weights +
                 tower.least_cache.state;
    on_host += copies * tower.tables.weights + tower.tables.state + tower.rows * kBytesToTrackRow;
  }
  if (device.info().backend == "cpu" || on_device >= resident) {
    Trainer::check_fits(device, network, set, settings, networks);
    return {};
  }
  if (on_device > free) {
    fail(ErrorCode::out_of_memory,
         "a batch needs {} with its rows of the tables and the dense weights, and {} has {} free; "
         "lower --batch-size, --embedding-size or --hidden",
         with_count(on_device), device.info().id(), with_count(free));
  }
  keep_tables_on_host(network, device);
  if (const u64 room = network.table_host()->status().free_bytes; on_host > room) {
    fail(ErrorCode::out_of_memory,
         "the tables need {} with the optimiser's state. That is more than {} has free, {}, and "
         "more than the host has, {}; lower --embedding-size, or use --min-count, --hash-buckets, "
         "--table-precision fp16 or --table-optimizer rowwise-adagrad",
         with_count(on_host), device.info().id(), with_count(free), with_count(room));
  }
  return fmt::format(
      "tables: training needs {} and {} has {} free, so the tables stay in host memory and the "
      "device caches the rows in use",
      format_bytes(resident), device.info().id(), format_bytes(free));
}

std::vector<u64> cache_budgets(const Network& network, const Device& device, const TrainingSet& set,
                               const LearnerSettings& settings) {
  if (!network.table_host()) return {};
  const std::vector<CacheNeeds> needs = needs_of(network, set, settings);
  u64 room = device.status().free_bytes;
  double all = 0;
  for (const CacheNeeds& tower : needs) {
    // A batch's plans and its objective take about as much again as its workspace.
    room -= std::min(room,
                     2 * tower.beside_cache + tower.least_cache.weights + tower.least_cache.state);
    all += static_cast<double>(tower.tables.weights);
  }
  // The rest is for the rows, plans of more steps and validation, which each take a share of what
  // is left.
  constexpr double kShareForCaches = 0.75;
  std::vector<u64> budgets;
  budgets.reserve(needs.size());
  for (const CacheNeeds& tower : needs) {
    const double share = kShareForCaches * static_cast<double>(tower.tables.weights) / all;
    budgets.push_back(tower.least_cache.weights + tower.least_cache.state +
                      static_cast<u64>(share * static_cast<double>(room)));
  }
  return budgets;
}

}  // namespace weft
