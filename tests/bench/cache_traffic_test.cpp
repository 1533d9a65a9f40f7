// The bytes that a cache of a tenth of dlrm's tables moves, beside the least that any could.
// WEFT_TEST_FULL_SIZE=1 takes the workload's own size in place of a sixteenth, and prints both.
#include <fmt/format.h>

#include <queue>

#include "weft/bench/workloads/workloads.h"
#include "weft/models/step/table_cache.h"
#include "weft/tests/backends.h"

namespace weft::test {
namespace {

/// Belady's rule over the whole run and all tables: keep the rows that are needed soonest. A row
/// need not even stay for the step that uses it, so no real cache loads fewer.
u64 fewest_loads(const std::vector<u32>& uses, u64 rows, u64 lines) {
  std::vector<u32> next(uses.size());
  std::vector<u32> later(rows, ~0U);
  for (auto i = static_cast<u32>(uses.size()); i-- > 0;) next[i] = std::exchange(later[uses[i]], i);
  std::vector<bool> is_kept(uses.size());
  std::priority_queue<u32> awaited;
  u64 kept = 0;
  u64 loads = 0;
  for (u32 i = 0; i < uses.size(); ++i) {
    is_kept[i] ? --kept : ++loads;
    if (next[i] == ~0U || (kept == lines && next[i] > awaited.top())) continue;
    is_kept[next[i]] = true;
    awaited.push(next[i]);
    if (++kept <= lines) continue;
    is_kept[awaited.top()] = false;
    awaited.pop();
    --kept;
  }
  return loads;
}

}  // namespace

TEST_CASE("a cache of a tenth of dlrm's tables moves at most 1.5 times the least bytes") {
  const bool is_full_size = std::getenv("WEFT_TEST_FULL_SIZE") != nullptr;
  const u64 divisor = is_full_size ? 1 : 16;
  constexpr u64 kEpochs = 3;
  bench::Workload dlrm = bench::built_in_workload("dlrm");
  const u64 batch_size = dlrm.settings.learner.batch_size / divisor;
  const u64 rows = dlrm.recipe.table_rows[0] / divisor;
  const u64 tables = dlrm.recipe.table_rows.size();
  dlrm.recipe.table_rows.assign(tables, rows);
  dlrm.recipe.rows /= divisor;
  const auto device = open_device("cpu", {.threads = 1, .portable_kernels = true});
  const Dataset data = bench::generate(dlrm.recipe, device->threads());

  // Each row has the one number of row-wise Adagrad beside it.
  const u32 width = dlrm.architecture.embedding_sizes[0];
  const auto arrays_of = [&](u64 height) {
    const Tables values(*device, std::vector<TableShape>(tables, {height, width}));
    return std::vector{values, values.zeros_like(*device, /*one_for_each_row=*/true)};
  };
  const std::vector<Tables> whole = arrays_of(rows);
  const std::vector<Tables> cached = arrays_of(rows / 10);
  Batch batch(*device, dlrm.recipe.shape(), BatchCapacity::of(data, batch_size));
  TableCache cache(*device, batch.ids(), whole, cached, std::vector<bool>(tables, true));
  std::vector<u32> uses;
  const auto note_uses = [&] {
    const u32* const words = batch.ids().tensor().host_data<u32>();
    for (u32 table = 0; table < tables; ++table) {
      const IdBatch::TablePlace& place = batch.ids().table(table);
      for (const u32 row : std::span(words + place.slot_rows, words[place.slot_count]))
        uses.push_back(table * rows + row);
    }
  };
  const auto source = make_batch_source(*device, batch, data, {.reader = &cache}, note_uses);
  u64 steps = 0;
  for (u64 epoch = 0; epoch < kEpochs; ++epoch) {
    for (u64 first = 0; first < data.rows; first += batch_size)
      source->add({steps++, epoch, first, batch_size});
  }
  source->flush();
  cache.write_back();

  // Whatever is loaded is changed, and so comes back.
  const u64 least =
      2 * fewest_loads(uses, tables * rows, tables * rows / 10) * (width + 1) * sizeof(float);
  if (is_full_size) {
    MESSAGE(fmt::format("{} bytes for each step; the least is {}", cache.bus_bytes() / steps,
                        least / steps));
  }
  CHECK(cache.bus_bytes() > least);
  CHECK(2 * cache.bus_bytes() <= 3 * least);
}

}  // namespace weft::test
