#pragma once

#include <memory>
#include <vector>

#include "weft/data/dataset.h"

namespace weft {

/// Encoded rows that are put together on the host. The members are a Dataset's.
struct DatasetArrays {
  u64 rows = 0;
  std::vector<u32> ids;
  std::vector<float> numbers;
  std::vector<std::vector<u64>> bag_offsets;
  std::vector<std::vector<u32>> bag_ids;
  std::vector<float> targets;
  std::vector<float> weights;

  /// Appends the next row's ids for one pooled field.
  void add_bag(std::size_t field, std::span<const u32> bag) {
    if (field >= bag_ids.size()) {
      bag_ids.resize(field + 1);
      bag_offsets.resize(field + 1, {0});
    }
    bag_ids[field].insert(bag_ids[field].end(), bag.begin(), bag.end());
    bag_offsets[field].push_back(bag_ids[field].size());
  }

  /// Valid until the next change.
  Dataset view() const {
    Dataset data{rows, ids, {}, numbers, targets, weights};
    for (std::size_t field = 0; field < bag_ids.size(); ++field)
      data.bags.push_back({bag_offsets[field], bag_ids[field]});
    return data;
  }

  /// A Dataset that owns them.
  Dataset release() {
    const auto held = std::make_shared<DatasetArrays>(std::move(*this));
    Dataset data = held->view();
    data.storage = held;
    return data;
  }
};

inline std::span<const u32> bag_of(const Bags& bags, u64 row) {
  return bags.ids.subspan(bags.offsets[row], bags.offsets[row + 1] - bags.offsets[row]);
}

}  // namespace weft
