#include "weft/data/encode/row_subsets.h"

#include <algorithm>

#include "weft/runtime/random.h"
#include "weft/support/pages.h"

namespace weft {
namespace {

struct RowOf {
  const Dataset* data;
  u64 row;
};

/// `like` has rows, and the arrays that the copy is to have.
Dataset copy_rows(const Dataset& like, u64 count, FunctionRef<RowOf(u64)> source) {
  const auto store = std::make_shared<PageStore>(available_memory() / 4);
  const auto gather = [&]<class T>(std::span<const T> Dataset::*array) {
    const u64 width = (like.*array).size() / like.rows;
    const std::span<T> copy = store->allocate<T>(count * width);
    for (u64 i = 0; i < count && width > 0; ++i) {
      const auto [data, row] = source(i);
      // A validation file may lack the weights.
      if ((data->*array).empty()) {
        std::fill_n(&copy[i * width], width, 1);
      } else {
        std::copy_n(&(data->*array)[row * width], width, &copy[i * width]);
      }
    }
    return copy;
  };
  Dataset copy = like;
  copy.rows = count;
  copy.ids = gather(&Dataset::ids);
  copy.numbers = gather(&Dataset::numbers);
  copy.targets = gather(&Dataset::targets);
  copy.weights = gather(&Dataset::weights);
  copy.storage = store;
  for (size_t field = 0; field < like.bags.size(); ++field) {
    const auto bag = [&](u64 i) {
      const RowOf from = source(i);
      const Bags& bags = from.data->bags[field];
      return bags.ids.subspan(bags.offsets[from.row],
                              bags.offsets[from.row + 1] - bags.offsets[from.row]);
    };
    const std::span<u64> offsets = store->allocate<u64>(count + 1);
    for (u64 i = 0; i < count; ++i) offsets[i + 1] = offsets[i] + bag(i).size();
    const std::span<u32> ids = store->allocate<u32>(offsets.back());
    for (u64 i = 0; i < count; ++i) std::ranges::copy(bag(i), ids.data() + offsets[i]);
    copy.bags[field] = {offsets, ids};
  }
  return copy;
}

}  // namespace

Dataset subset_of(const Dataset& data, std::span<const u64> rows) {
  return copy_rows(data, rows.size(), [&](u64 i) { return RowOf{&data, rows[i]}; });
}

TrainingData with_all_rows_training(const TrainingData& data) {
  const u64 first = data.train.rows;
  TrainingData all = data;
  all.train = copy_rows(data.train, first + data.validation.rows, [&](u64 i) {
    return i < first ? RowOf{&data.train, i} : RowOf{&data.validation, i - first};
  });
  all.validation = {};
  // The rows of a validation file have no places of their own, and come last.
  if (!all.places.empty()) all.places.resize(all.train.rows, 1);
  return all;
}

TrainingData with_other_rows_held_out(const TrainingData& data, u64 fold) {
  if (fold == 0) return data;
  const u64 rows = data.train.rows;
  const u64 runs = std::min(data.validation.rows, rows);
  std::vector<u64> held_out;
  std::vector<RowOf> kept;
  for (u64 run = 0; run < runs; ++run) {
    const u64 begin = run * rows / runs;
    const u64 end = (run + 1) * rows / runs;
    held_out.push_back(begin + (mix64(run + 1) % (end - begin) + fold) % (end - begin));
    for (u64 row = begin; row < end; ++row) {
      if (row != held_out.back()) kept.push_back({&data.train, row});
    }
  }
  // As many rows train as before, so that epochs compare.
  for (u64 row = 0; row < runs; ++row) kept.push_back({&data.validation, row});
  TrainingData other = data;
  other.train = copy_rows(data.train, kept.size(), [&](u64 i) { return kept[i]; });
  other.validation = subset_of(data.train, held_out);
  return other;
}

}  // namespace weft
