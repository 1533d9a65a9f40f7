#include "weft/models/selftest/plan_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "weft/models/shuffle.h"
#include "weft/models/step/device_batches.h"
#include "weft/models/step/host_batches.h"
#include "weft/runtime/error.h"
#include "weft/runtime/registry.h"

namespace weft {
namespace {

/// Fields of every kind: with one hot id, with bags that are often or always empty, and sharing.
struct RandomRows {
  RandomRows(u64 seed, u64 rows) : random(seed) {
    for (u64 left = 1 + below(3); left > 0; --left)
      shape.ids.table_rows.push_back(1 + below(u64{4} << below(17)));
    const u64 tables = shape.ids.table_rows.size();
    for (u64 field = 0, fields = tables + below(3); field < fields; ++field)
      shape.ids.fields.push_back(
          {static_cast<u32>(field % tables), static_cast<Pooling>(below(3))});
    shape.numbers = static_cast<u32>(below(3) * below(12));
    offsets.resize(shape.ids.fields.size(), {0});
    bag_ids.resize(offsets.size());
    for (u64 row = 0; row < rows; ++row) add_row(seed);

    data = {rows, ids, {}, numbers, targets, seed % 2 == 1 ? weights : std::span<const float>()};
    for (std::size_t field = 0; field < offsets.size(); ++field) {
      if (shape.ids.fields[field].pooling != Pooling::none)
        data.bags.push_back({offsets[field], bag_ids[field]});
    }
  }

  u64 below(u64 limit) { return random.bits(draws++) % limit; }

  void add_row(u64 seed) {
    for (std::size_t field = 0; field < offsets.size(); ++field) {
      const auto [table, pooling] = shape.ids.fields[field];
      const u64 longest = (seed + field) % 5 * 2;
      for (u64 left = pooling == Pooling::none ? 1 : below(longest + 1); left > 0; --left) {
        const u64 rows = shape.ids.table_rows[table];
        const bool hot = below(4) < (seed + table) % 5;
        (pooling == Pooling::none ? ids : bag_ids[field])
            .push_back(static_cast<u32>(hot ? rows / 2 : below(rows)));
      }
      offsets[field].push_back(bag_ids[field].size());
    }
    for (u32 i = 0; i < shape.numbers; ++i) numbers.push_back(random.uniform(draws++));
    targets.push_back(random.uniform(draws++));
    weights.push_back(static_cast<float>(below(4)));
  }

  Random random;
  u64 draws = 0;
  InputShape shape;
  std::vector<u32> ids;
  std::vector<std::vector<u64>> offsets;
  std::vector<std::vector<u32>> bag_ids;
  std::vector<float> numbers, targets, weights;
  Dataset data;
};

/// The ids first, then all else that a step reads of its batch.
std::vector<Tensor> tensors_of(const Batch& batch) {
  return {batch.ids().tensor(),    batch.numbers(),         batch.targets(),
          batch.weights(),         batch.update_controls(), batch.loss_control(),
          batch.dropout_control(), batch.average_share()};
}

std::vector<u32> words_in(Device& device, const Tensor& tensor) {
  std::vector<u32> words(tensor.size());
  download(device, tensor, words.data());
  return words;
}

/// Compares every word that has a meaning. The arrays have room beyond them.
std::string first_id_difference(const IdBatch& host, const std::vector<u32>& seen) {
  std::string difference;
  const auto compare = [&](std::string_view what, u32 index, u64 first, u64 count) {
    const u32* const expected = host.words() + first;
    const auto [wanted, found] = std::mismatch(expected, expected + count, seen.begin() + first);
    if (wanted == expected + count || !difference.empty()) return;
    difference = fmt::format("word {} of the {} {} is {}, not {}", wanted - expected, what, index,
                             *found, *wanted);
  };
  for (u32 field = 0; field < host.shape().fields.size(); ++field) {
    const IdBatch::FieldPlace& place = host.field(field);
    if (host.shape().fields[field].pooling != Pooling::none)
      compare("bag offsets of field", field, place.bag_offsets, host.samples() + 1);
    compare("ids of field", field, place.ids, host.id_count(field));
    compare("slots of field", field, place.slots, host.id_count(field));
  }
  for (u32 table = 0; table < host.shape().table_rows.size(); ++table) {
    const IdBatch::TablePlace& place = host.table(table);
    const u64 slots = host.slot_count(table);
    compare("slot count of table", table, place.slot_count, 1);
    compare("slot rows of table", table, place.slot_rows, slots);
    compare("slot starts of table", table, place.slot_starts, slots + 1);
    compare("uses of table", table, place.uses, host.words()[place.slot_starts + slots]);
    compare("records of table", table, place.records, 4 * slots);
    u64 list = place.piece_lists;
    for (u32 level = 1; level <= host.piece_levels(); ++level) {
      compare("pieces of table", table, list, 1 + host.words()[list]);
      list += 1 + (place.use_capacity >> (level * IdBatch::kPieceBits));
    }
  }
  return difference;
}

}  // namespace

std::string first_plan_difference(Device& device, u64 seed, u64 rows, u64 batch_size) {
  const RandomRows random(seed, rows);
  const BatchSettings settings{.id_dropout = seed % 3 == 0 ? 0 : 1.5F, .seed = seed};
  const BatchCapacity capacity = BatchCapacity::of(random.data, batch_size);
  Batch on_host(device, random.shape, capacity);
  Batch on_device(device, random.shape, capacity);
  std::vector<std::vector<Tensor>> planned;
  HostBatches host(device, on_host, random.data, settings, [] {});
  DeviceBatches planner(device, on_device, random.data, settings,
                        [&] { planned.push_back(tensors_of(on_device)); });

  // Batches of different sizes or numbers, so that none is a replay, which would call nothing.
  const u64 last = (rows - 1) / capacity.samples;
  const std::vector<std::vector<u64>> rounds{{0, last / 2, last * 7 / 8}, {last}};
  for (const std::vector<u64>& steps : rounds) {
    std::vector<BatchRequest> requests;
    for (const u64 step : steps) {
      const u64 first = step * capacity.samples;
      const u64 number = seed * (last + 1) + step;
      requests.push_back({number,
                          seed,
                          first,
                          std::min(capacity.samples, rows - first),
                          {.dense = {0.5F},
                           .tables = {0.25F},
                           .loss = {2, static_cast<u32>(requests.size())},
                           .dropout = {static_cast<u32>(number), 3},
                           .average_share = 0.125F}});
      planner.add(requests.back());
    }
    planner.flush();
    if (planned.size() != requests.size()) return "the batches were not planned together";
    std::vector<double> totals(requests.size());
    planner.read_total_weights(totals);
    for (std::size_t index = 0; index < requests.size(); ++index) {
      host.add(requests[index]);
      std::string difference =
          first_id_difference(on_host.ids(), words_in(device, planned[index][0]));
      const std::vector<Tensor> expected = tensors_of(on_host);
      for (std::size_t array = 1; array < expected.size() && difference.empty(); ++array) {
        if (words_in(device, expected[array]) != words_in(device, planned[index][array]))
          difference = fmt::format("array {} of its numbers and controls differs", array);
      }
      if (totals[index] != on_host.total_weight()) difference += "; its total weight differs";
      if (!difference.empty()) return fmt::format("batch {}: {}", steps[index], difference);
    }
    planned.clear();
  }
  return {};
}

CheckResult check_planning(Device& device) {
  CheckResult result{kPlanningCheck, false, 0, ""};
  try {
    // The CPU's tuned kernels take the host's plans, so there this checks the dialect's planner.
    const auto portable =
        device.host() != nullptr ? open_device("cpu", {.portable_kernels = true}) : nullptr;
    for (u64 seed = 1; seed <= 6 && result.detail.empty(); ++seed) {
      const u64 batch_size = (u64{1} << 2 * seed) + 3;
      result.detail = first_plan_difference(portable ? *portable : device, seed, 4 * batch_size + 2,
                                            batch_size);
    }
    // Past one window of the shuffle, and with many samples for each work-item.
    if (result.detail.empty()) {
      result.detail =
          first_plan_difference(portable ? *portable : device, 13,
                                Shuffle::kWindowRows + 3 * Shuffle::kBlockRows + 77, 9001);
    }
    result.passed = result.detail.empty();
  } catch (const Error& error) {
    result.detail = error.what();
  }
  return result;
}

}  // namespace weft
