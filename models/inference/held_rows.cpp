#include "weft/models/inference/held_rows.h"

#include <algorithm>

namespace weft {

HeldRows::HeldRows(const Schema& schema) : state_(&schema.state()) {
  u32 singles = 0;
  for (const SchemaField& field : state_->fields) {
    if (field.pooling != Pooling::none) {
      bags_.push_back({.column = field.column});
      continue;
    }
    if (field.cross.empty()) id_slots_.push_back({singles, field.column});
    ++singles;
  }
}

void HeldRows::add_but_bags(RowOf source) {
  const auto append = [&](auto& to, const auto& from) {
    const u64 width = from.size() / source.data.rows;
    const auto part = from.subspan(source.row * width, width);
    to.insert(to.end(), part.begin(), part.end());
  };
  append(ids_, source.data.ids);
  append(numbers_, source.data.numbers);
  append(targets_, source.data.targets);
  append(weights_, source.data.weights);
  ++rows_;
}

void HeldRows::add_bag(std::size_t field, RowOf source) {
  const Bags& from = source.data.bags[field];
  OwnBags& to = bags_[field];
  to.ids.insert(to.ids.end(), from.ids.data() + from.offsets[source.row],
                from.ids.data() + from.offsets[source.row + 1]);
  to.offsets.push_back(to.ids.size());
}

void HeldRows::add(RowOf source) {
  add_but_bags(source);
  for (std::size_t field = 0; field < bags_.size(); ++field) add_bag(field, source);
}

void HeldRows::add_mixed(RowOf own, RowOf other, const std::vector<char>& swapped) {
  const u64 first_id = ids_.size();
  const u64 first_number = numbers_.size();
  add_but_bags(own);
  const u64 ids = ids_.size() - first_id;
  const u64 numbers = numbers_.size() - first_number;
  for (const auto& [index, column] : id_slots_) {
    if (swapped[column] != 0) ids_[first_id + index] = other.data.ids[other.row * ids + index];
  }
  for (u64 index = 0; index < state_->numbers.size(); ++index) {
    if (swapped[state_->numbers[index].column] != 0)
      numbers_[first_number + index] = other.data.numbers[other.row * numbers + index];
  }
  for (std::size_t field = 0; field < bags_.size(); ++field)
    add_bag(field, swapped[bags_[field].column] != 0 ? other : own);
}

void HeldRows::derive(Threads& threads) {
  const DerivedInputs derived(*state_);
  threads.run_ranges(rows_, 1024,
                     [&](u64 begin, u64 end) { derived.complete(ids_, numbers_, begin, end); });
}

Dataset HeldRows::view() const {
  Dataset data{rows_, ids_, {}, numbers_, targets_, weights_};
  for (const OwnBags& bags : bags_) data.bags.push_back({bags.offsets, bags.ids});
  return data;
}

void RowSample::offer(const Dataset& rows) {
  for (u64 row = 0; row < rows.rows; ++row) {
    const u64 draw = random_.bits(offered_++);
    if (draw > largest_draw_) continue;
    rows_.add({rows, row});
    draws_.push_back(draw);
    if (draws_.size() / 2 >= most_) thin_out();
  }
}

void RowSample::thin_out() {
  if (draws_.size() <= most_) return;
  std::vector<u64> sorted = draws_;
  const auto last = sorted.begin() + static_cast<std::ptrdiff_t>(most_ - 1);
  std::nth_element(sorted.begin(), last, sorted.end());
  largest_draw_ = *last;
  HeldRows kept(schema_);
  const Dataset all = rows_.view();
  for (u64 row = 0; row < all.rows; ++row) {
    if (draws_[row] <= largest_draw_) kept.add({all, row});
  }
  std::erase_if(draws_, [&](u64 draw) { return draw > largest_draw_; });
  rows_ = std::move(kept);
}

Dataset RowSample::rows() {
  thin_out();
  return rows_.view();
}

}  // namespace weft
