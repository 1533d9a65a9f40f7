#include "weft/models/inference/held_rows.h"

#include <algorithm>

namespace weft {

void HeldRows::add_but_bags(RowOf source) {
  const auto append = [&](auto& to, const auto& from) {
    const u64 width = from.size() / source.data.rows;
    const auto part = from.subspan(source.row * width, width);
    to.insert(to.end(), part.begin(), part.end());
  };
  append(arrays_.ids, source.data.ids);
  append(arrays_.numbers, source.data.numbers);
  append(arrays_.targets, source.data.targets);
  append(arrays_.weights, source.data.weights);
  ++arrays_.rows;
}

void HeldRows::add(RowOf source) { add_with_bag(source, source.data.bags.size(), {}); }

void HeldRows::add_with_bag(RowOf source, u64 bag, std::span<const u32> ids) {
  add_but_bags(source);
  for (std::size_t field = 0; field < source.data.bags.size(); ++field)
    arrays_.add_bag(field, field == bag ? ids : bag_of(source.data.bags[field], source.row));
}

void HeldRows::add_mixed(RowOf own, RowOf other, const std::vector<char>& swapped) {
  u64 id = arrays_.ids.size();
  u64 number = arrays_.numbers.size();
  add_but_bags(own);
  u64 other_id = other.row * (arrays_.ids.size() - id);
  u64 other_number = other.row * (arrays_.numbers.size() - number);
  std::size_t bag = 0;
  for (const SchemaField& field : state_->fields) {
    const bool is_swapped = field.cross.empty() && swapped[field.column] != 0;
    if (field.pooling == Pooling::none) {
      if (is_swapped) arrays_.ids[id] = other.data.ids[other_id];
      ++id, ++other_id;
    } else {
      const RowOf source = is_swapped ? other : own;
      arrays_.add_bag(bag, bag_of(source.data.bags[bag], source.row));
      ++bag;
    }
  }
  for (const SchemaNumber& input : state_->numbers) {
    if (swapped[input.column] != 0) arrays_.numbers[number] = other.data.numbers[other_number];
    ++number, ++other_number;
  }
}

void HeldRows::derive(Threads& threads) {
  const DerivedInputs derived(*state_);
  threads.run_ranges(arrays_.rows, 1024, [&](u64 begin, u64 end) {
    derived.complete(arrays_.ids, arrays_.numbers, begin, end);
  });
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
