#include "weft/models/distributed/row_owner.h"

#include <algorithm>

#include "weft/ops/embedding/row_codec.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

BatchCapacity room_for_requests(const Network& held, u32 workers, std::span<const u64> most_asked) {
  BatchCapacity capacity{.samples = 1};
  for (std::size_t table = 0; table < most_asked.size(); ++table) {
    capacity.bag_ids.push_back(workers *
                               std::min(most_asked[table], held.input().ids.table_rows[table]));
  }
  return capacity;
}

/// Requested rows all miss the cache, so they are asked for a little ahead.
void copy_requested(const Tensor& table, std::span<const u32> rows, float* values) {
  constexpr u64 kRowsAhead = 8;
  constexpr u64 kLineBytes = 64;
  const char* const all = table.host_data<char>();
  const u64 width = table.columns();
  const u64 bytes = width * element_bytes(table.type());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const char* const later = all + rows[std::min(i + kRowsAhead, rows.size() - 1)] * bytes;
    for (u64 byte = 0; byte < bytes; byte += kLineBytes) __builtin_prefetch(later + byte);
    decode(table.type(), all + rows[i] * bytes, {values + i * width, width});
  }
}

}  // namespace

Network owned_part(std::shared_ptr<const RowSharing> sharing) {
  const Network& whole = sharing->whole;
  const u64 owners = sharing->stride;
  IdShape shape;
  for (const u64 rows : whole.input().ids.table_rows) {
    shape.fields.push_back({static_cast<u32>(shape.table_rows.size()), Pooling::sum});
    shape.table_rows.push_back(sharing->first < owners ? ceil_div(rows, owners) : 1);
  }
  Network held({.ids = std::move(shape)}, whole.table_names());
  for (const Network::ParameterInfo& parameter : whole.parameters())
    held.add_parameter(parameter.name, parameter.rows, parameter.columns, parameter.limit);
  for (const Network::TableSetInfo& info : whole.table_sets()) {
    std::vector<u32> widths;
    widths.reserve(info.shapes.size());
    for (const TableShape& table : info.shapes) widths.push_back(table.width);
    const TableSet set = held.add_tables(info.name, widths, info.limit);
    held.use_tables(set, {});
    held.store_tables_as(info.type);
    for (u32 table = 0; table < widths.size(); ++table) {
      if (info.shapes[table].frozen) held.freeze(set, table);
    }
  }
  held.share_rows(std::move(sharing));
  return held;
}

RowOwner::RowOwner(Device& host, const Network& held, const Weights& weights,
                   OptimizerSettings settings, u32 workers, std::span<const u64> most_asked)
    : host_(host),
      network_(held),
      space_(host, held, weights, room_for_requests(held, workers, most_asked), {.training = true}),
      // Clipping needs the norm over all ranks, so it is not left to the optimiser.
      optimizer_(host, held, weights, {settings.dense, settings.tables}),
      partials_(zeros(host, 1, kNormPartials)),
      requests_{.rows = 1, .bags = std::vector<Bags>(most_asked.size())},
      requested_rows_(most_asked.size()),
      bag_offsets_(most_asked.size()) {
  for (const Tables& tables : weights.tables) {
    require(tables.parts().size() == tables.shapes().size(),
            "a rank's share of the tables must fit its memory; use more ranks");
  }
}

std::span<float> RowOwner::dense_gradient() const {
  return {space_.dense_gradient().host_data(), network_.dense_elements()};
}

void RowOwner::lend(const Weights& weights, std::span<RowMessage> messages) {
  for (RowMessage& message : messages) message.lay_out();
  const u64 tables = requested_rows_.size();
  host_.threads().run(messages.size() * tables, [&](u64 task) {
    RowMessage& message = messages[task % messages.size()];
    const auto table = static_cast<u32>(task / messages.size());
    for (u32 set = 0; set < weights.tables.size(); ++set) {
      copy_requested(weights.tables[set].parts()[table].values, message.rows(table),
                     message.values(set, table));
    }
  });
}

void RowOwner::sum_gradients(const StepControls& controls, std::span<RowMessage> messages) {
  for (u32 table = 0; table < requested_rows_.size(); ++table) {
    std::vector<u32>& rows = requested_rows_[table];
    rows.clear();
    for (RowMessage& message : messages)
      rows.insert(rows.end(), message.rows(table).begin(), message.rows(table).end());
    bag_offsets_[table] = {0, rows.size()};
    requests_.bags[table] = {bag_offsets_[table], rows};
  }
  const u64 only_sample = 0;
  space_.batch().gather(requests_, {&only_sample, 1});
  space_.batch().commit(controls, /*grouped=*/true);

  const IdBatch& ids = space_.batch().ids();
  host_.threads().run(requested_rows_.size(), [&](u64 index) {
    const auto table = static_cast<u32>(index);
    for (u32 set = 0; set < network_.table_sets().size(); ++set) {
      const u64 width = network_.table_sets()[set].shapes[table].width;
      float* const sums = space_.embedding({set}).row_gradients(table).host_data();
      std::fill_n(sums, ids.slot_count(table) * width, 0.0F);
      const u32* slot = ids.words() + ids.field(table).slots;
      for (RowMessage& message : messages) {
        const float* const gradients = message.values(set, table);
        for (u64 i = 0, count = message.rows(table).size(); i < count; ++i)
          add_floats({gradients + i * width, width}, sums + *slot++ * width);
      }
    }
  });
}

void RowOwner::square_sums(bool with_dense, std::span<float> partials) {
  const auto add_partials = [&] {
    add_floats({partials_.host_data(), kNormPartials}, partials.data());
  };
  if (with_dense) {
    weft::square_sums(host_, space_.dense_gradient(), partials_);
    add_partials();
  }
  for (u32 set = 0; set < network_.table_sets().size(); ++set) {
    space_.embedding({set}).square_sums(partials_);
    add_partials();
  }
}

void RowOwner::clip(std::span<const float> partials, float max_norm) {
  upload(host_, partials_, partials.data());
  clip_gradients(host_, partials_, max_norm, space_.batch().update_controls());
}

}  // namespace weft
