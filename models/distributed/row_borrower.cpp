#include "weft/models/distributed/row_borrower.h"

#include <algorithm>

namespace weft {
namespace {

/// Rows travel as floats, however their owner keeps them.
Network on_borrowed_rows(const Network& whole, const BatchCapacity& capacity) {
  Network network = whole.with_table_rows(most_distinct_rows(whole, capacity));
  network.store_tables_as(ElementType::fp32);
  return network;
}

}  // namespace

RowBorrower::RowBorrower(Device& device, Device& host, const Network& whole,
                         const BatchCapacity& capacity, const WorkspaceOptions& options, u32 owners)
    : device_(device),
      network_(on_borrowed_rows(whole, capacity)),
      weights_(device, network_),
      space_(device, network_, weights_, capacity, options),
      grouping_(host, whole.input().ids, capacity.samples, capacity.bag_ids),
      messages_(owners, RowMessage(whole, network_.input().ids.table_rows)),
      places_(whole.input().ids.table_rows.size()),
      staged_(places_.size()) {
  for (u32 table = 0; table < places_.size(); ++table) {
    const u64 rows = network_.input().ids.table_rows[table];
    places_[table].reserve(rows);
    for (const Network::TableSetInfo& set : network_.table_sets())
      staged_[table].resize(std::max<u64>(staged_[table].size(), rows * set.shapes[table].width));
  }
}

void RowBorrower::renumber(u64 samples) {
  IdBatch& ids = space_.batch().ids();
  const std::vector<IdField>& fields = ids.shape().fields;
  for (u32 field = 0; field < fields.size(); ++field) {
    u64 count = samples;
    if (fields[field].pooling != Pooling::none) {
      std::copy_n(ids.bag_offsets(field), samples + 1, grouping_.bag_offsets(field));
      count = ids.bag_offsets(field)[samples];
    }
    std::copy_n(ids.ids(field), count, grouping_.ids(field));
  }
  grouping_.commit(samples);
  for (u32 field = 0; field < fields.size(); ++field) {
    std::copy_n(grouping_.words() + grouping_.field(field).slots, grouping_.id_count(field),
                ids.ids(field));
  }
}

void RowBorrower::request_rows(u64 samples) {
  if (samples > 0) renumber(samples);
  const auto owners = static_cast<u32>(messages_.size());
  const auto distinct_rows = [&](u32 table) {
    return std::span(grouping_.words() + grouping_.table(table).slot_rows,
                     samples > 0 ? grouping_.slot_count(table) : 0);
  };
  for (RowMessage& message : messages_) std::ranges::fill(message.counts(), 0);
  for (u32 table = 0; table < places_.size(); ++table) {
    for (const u32 row : distinct_rows(table)) ++messages_[row % owners].counts()[table];
  }
  for (RowMessage& message : messages_) message.lay_out();

  device_.threads().run(places_.size(), [&](u64 index) {
    const auto table = static_cast<u32>(index);
    struct Next {
      u32* row;
      u32* place;
    };
    thread_local std::vector<Next> next;
    next.clear();
    const std::span<const u32> rows = distinct_rows(table);
    places_[table].resize(rows.size());
    u32* place = places_[table].data();
    for (RowMessage& message : messages_) {
      next.push_back({message.rows(table).data(), place});
      place += message.rows(table).size();
    }
    for (u32 slot = 0; slot < rows.size(); ++slot) {
      Next& owner = next[rows[slot] % owners];
      *owner.row++ = rows[slot] / owners;
      *owner.place++ = slot;
    }
  });
}

std::span<float> RowBorrower::staged(u32 set, u32 table) {
  return std::span(staged_[table])
      .first(places_[table].size() * network_.table_sets()[set].shapes[table].width);
}

template <class Visit>
void RowBorrower::for_borrowed_rows(u32 set, const Visit& visit) {
  device_.threads().run(places_.size(), [&](u64 index) {
    const auto table = static_cast<u32>(index);
    const u64 width = network_.table_sets()[set].shapes[table].width;
    const u32* place = places_[table].data();
    for (RowMessage& message : messages_) {
      float* const values = message.values(set, table);
      for (u64 i = 0, count = message.rows(table).size(); i < count; ++i)
        visit(&staged_[table][*place++ * width], values + i * width, width);
    }
  });
}

void RowBorrower::load(std::span<const float> dense) {
  upload(device_, weights_.dense, dense.data());
  for (u32 set = 0; set < weights_.tables.size(); ++set) {
    for_borrowed_rows(
        set, [](float* here, const float* lent, u64 width) { std::copy_n(lent, width, here); });
    for (u32 table = 0; table < places_.size(); ++table)
      weights_.tables[set].write(device_, table, 0, staged(set, table));
  }
}

// Every local row is in use, so slots and local rows are the same numbers.
void RowBorrower::return_gradients() {
  for (u32 set = 0; set < weights_.tables.size(); ++set) {
    Embedding& embedding = space_.embedding({set});
    if (const Tensor unsummed = space_.unsummed_gradient({set})) embedding.sum_gradients(unsummed);
    for (u32 table = 0; table < places_.size(); ++table) {
      download(device_, embedding.row_gradients(table).slice_rows(0, places_[table].size()),
               staged_[table].data());
    }
    for_borrowed_rows(
        set, [](const float* here, float* lent, u64 width) { std::copy_n(here, width, lent); });
  }
}

}  // namespace weft
