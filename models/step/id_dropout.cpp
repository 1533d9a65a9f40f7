#include "weft/models/step/id_dropout.h"

#include <limits>

#include "weft/data/schema.h"
#include "weft/support/fail.h"

namespace weft {

IdDropout::IdDropout(const IdShape& shape, const Dataset& data, float strength, u64 seed)
    : strength_(strength), random_(seed) {
  for (const u64 rows : shape.table_rows) counts_.emplace_back(rows);
  const auto count = [&](u32 table, u32 id) {
    require(id < counts_[table].size(), "the data has id {} for a table of {} rows", id,
            counts_[table].size());
    std::uint16_t& seen = counts_[table][id];
    if (seen < std::numeric_limits<std::uint16_t>::max()) ++seen;
  };
  std::vector<u32> single_tables;
  std::size_t pooled = 0;
  for (const IdField& field : shape.fields) {
    if (field.pooling == Pooling::none) {
      single_tables.push_back(field.table);
    } else {
      for (const u32 id : data.bags.at(pooled++).ids) count(field.table, id);
    }
  }
  require(data.ids.size() == data.rows * single_tables.size(),
          "the data's ids do not fit the network");
  for (auto id = data.ids.begin(); id != data.ids.end();) {
    for (const u32 table : single_tables) count(table, *id++);
  }
}

void IdDropout::apply(IdBatch& batch, u64 samples, u64 step, u64 first_sample,
                      Threads& threads) const {
  constexpr u64 kIdsInTask = 2048;
  const auto& fields = batch.shape().fields;
  threads.run_ranges(fields.size(), ceil_div(kIdsInTask, samples), [&](u64 begin, u64 end) {
    for (auto field = static_cast<u32>(begin); field < end; ++field) {
      const Random random = random_.stream(step).stream(field);
      const std::uint16_t* const counts = counts_[fields[field].table].data();
      u32* const ids = batch.ids(field);
      const auto drop = [&](u32& id, u64 draw) {
        const bool dropped = random.uniform(draw) * (strength_ + counts[id]) < strength_;
        id = dropped ? Schema::kReservedRow : id;
      };
      if (fields[field].pooling == Pooling::none) {
        for (u64 sample = 0; sample < samples; ++sample) drop(ids[sample], first_sample + sample);
        continue;
      }
      const u32* const offsets = batch.bag_offsets(field);
      for (u64 sample = 0; sample < samples; ++sample) {
        for (u64 i = offsets[sample]; i < offsets[sample + 1]; ++i) {
          drop(ids[i], first_sample + sample + ((i - offsets[sample]) << 32));
        }
      }
    }
  });
}

}  // namespace weft
