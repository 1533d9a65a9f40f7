#include "weft/models/sweep/folds.h"

#include <algorithm>

#include "weft/runtime/random.h"
#include "weft/support/pages.h"

namespace weft {
namespace {

/// Copies rows, passing each id through `map_id(table, id)`.
class FoldCopier {
 public:
  FoldCopier(const Dataset& data, const IdShape& shape) : data_(data) {
    for (const IdField& field : shape.fields)
      (field.pooling == Pooling::none ? single_tables_ : bag_tables_).push_back(field.table);
  }

  Dataset copy(const std::vector<u64>& rows, FunctionRef<u32(u32, u32)> map_id) const {
    const auto store = std::make_shared<PageStore>(available_memory() / 4);
    const std::span<u32> ids = gather(*store, data_.ids, rows);
    for (u64 i = 0; i < ids.size(); ++i)
      ids[i] = map_id(single_tables_[i % single_tables_.size()], ids[i]);
    Dataset subset{.rows = rows.size(),
                   .ids = ids,
                   .numbers = gather(*store, data_.numbers, rows),
                   .targets = gather(*store, data_.targets, rows),
                   .weights = gather(*store, data_.weights, rows),
                   .storage = store};
    for (std::size_t field = 0; field < data_.bags.size(); ++field) {
      const Bags& bags = data_.bags[field];
      const std::span<u64> offsets = store->allocate<u64>(rows.size() + 1);
      for (u64 i = 0; i < rows.size(); ++i)
        offsets[i + 1] = offsets[i] + bags.offsets[rows[i] + 1] - bags.offsets[rows[i]];
      const std::span<u32> bag_ids = store->allocate<u32>(offsets.back());
      for (u64 i = 0; i < rows.size(); ++i) {
        for (u64 at = offsets[i]; at < offsets[i + 1]; ++at)
          bag_ids[at] =
              map_id(bag_tables_[field], bags.ids[bags.offsets[rows[i]] + at - offsets[i]]);
      }
      subset.bags.push_back({offsets, bag_ids});
    }
    return subset;
  }

 private:
  template <class T>
  std::span<T> gather(PageStore& store, std::span<const T> values,
                      const std::vector<u64>& rows) const {
    const u64 width = values.size() / data_.rows;
    const std::span<T> gathered = store.allocate<T>(rows.size() * width);
    for (u64 i = 0; i < rows.size(); ++i)
      std::copy_n(values.data() + rows[i] * width, width, gathered.data() + i * width);
    return gathered;
  }

  const Dataset& data_;
  std::vector<u32> single_tables_;
  std::vector<u32> bag_tables_;
};

}  // namespace

TrainingData hold_out_fold(const TrainingData& all, u64 fold, u64 folds, u64 seed) {
  // Each run of `folds` rows gives one to each fold, so folds are even however the file is sorted.
  const Random turns(seed);
  std::vector<u64> kept;
  std::vector<u64> held_out;
  for (u64 row = 0; row < all.train.rows; ++row)
    ((row + turns.bits(row / folds) % folds) % folds == fold ? held_out : kept).push_back(row);

  const IdShape& shape = all.schema.shape().ids;
  std::vector<std::vector<bool>> seen;
  seen.reserve(shape.table_rows.size());
  for (const u64 rows : shape.table_rows) seen.emplace_back(rows);
  const FoldCopier copier(all.train, shape);
  const Dataset train = copier.copy(kept, [&](u32 table, u32 id) {
    seen[table][id] = true;
    return id;
  });
  const Dataset validation = copier.copy(
      held_out, [&](u32 table, u32 id) { return seen[table][id] ? id : Schema::kReservedRow; });
  return {all.schema, train, validation};
}

}  // namespace weft
