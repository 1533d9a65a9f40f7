#include "weft/models/distributed/row_message.h"

#include <numeric>

#include "weft/support/fail.h"

namespace weft {

std::vector<u64> most_distinct_rows(const Network& network, const BatchCapacity& capacity) {
  const IdShape& shape = network.input().ids;
  std::vector<u64> most(shape.table_rows.size());
  std::size_t bags = 0;
  for (const IdField& field : shape.fields) {
    most[field.table] +=
        field.pooling == Pooling::none ? capacity.samples : capacity.bag_ids.at(bags++);
  }
  for (std::size_t table = 0; table < most.size(); ++table)
    most[table] = std::clamp<u64>(most[table], 1, shape.table_rows[table]);
  return most;
}

RowMessage::RowMessage(const Network& network, std::span<const u64> most_rows)
    : words_(std::accumulate(most_rows.begin(), most_rows.end(), u64{most_rows.size()})),
      row_starts_(most_rows.size() + 1) {
  for (const Network::TableSetInfo& set : network.table_sets()) {
    for (const TableShape& shape : set.shapes) widths_.push_back(shape.width);
  }
  value_starts_.resize(widths_.size() + 1);
  lay_out();
}

void RowMessage::lay_out() {
  row_starts_[0] = tables();
  for (std::size_t table = 0; table < tables(); ++table)
    row_starts_[table + 1] = row_starts_[table] + words_[table];
  require(row_starts_.back() <= words_.size(), "a rank asks for more rows than a batch can use");
  for (std::size_t i = 0; i < widths_.size(); ++i)
    value_starts_[i + 1] = value_starts_[i] + u64{words_[i % tables()]} * widths_[i];
  // With room to spare, so that steps soon stop allocating.
  if (values_.size() < value_starts_.back()) values_.resize(value_starts_.back() * 5 / 4);
}

}  // namespace weft
