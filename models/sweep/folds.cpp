#include "weft/models/sweep/folds.h"

#include <algorithm>

#include "weft/data/encode/row_subsets.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// `rows` must be a copy that nothing else reads.
void for_each_id(const Dataset& rows, const IdShape& shape,
                 FunctionRef<void(u32 table, u32& id)> visit) {
  const u64 singles = rows.ids.size() / rows.rows;
  u64 single = 0;
  auto bags = rows.bags.begin();
  for (const IdField& field : shape.fields) {
    const bool is_single = field.pooling == Pooling::none;
    const std::span<const u32> ids = is_single ? rows.ids.subspan(single++) : (bags++)->ids;
    for (u64 i = 0; i < ids.size(); i += is_single ? singles : 1)
      visit(field.table, const_cast<u32&>(ids[i]));
  }
}

}  // namespace

TrainingData hold_out_fold(const TrainingData& all, u64 fold, u64 folds, u64 seed) {
  // Each run of `folds` rows gives one to each fold, so folds are even however the file is sorted.
  const Random turns(seed);
  // In time, a fold is predicted from all that is before it, so the first period is no fold.
  const u64 lead = all.places_are_times ? 1 : 0;
  TrainingData split{.schema = all.schema, .places_are_times = all.places_are_times};
  std::vector<u64> kept;
  std::vector<u64> held_out;
  for (u64 row = 0; row < all.train.rows; ++row) {
    const u64 own = all.places.empty()
                        ? (row + turns.bits(row / folds) % folds) % folds
                        : std::min<u64>(all.places[row] * (folds + lead), folds + lead - 1);
    if (own == fold + lead) {
      held_out.push_back(row);
    } else if (lead == 0 || own <= fold) {
      kept.push_back(row);
      if (!all.places.empty()) split.places.push_back(all.places[row]);
    }
  }
  require(!kept.empty() && !held_out.empty(),
          "the column of --split-by has too few values, or too uneven ones, to make {} folds",
          folds);

  const IdShape& shape = all.schema.shape().ids;
  std::vector<std::vector<bool>> seen;
  seen.reserve(shape.table_rows.size());
  for (const u64 rows : shape.table_rows) seen.emplace_back(rows);
  split.train = subset_of(all.train, kept);
  split.validation = subset_of(all.train, held_out);
  for_each_id(split.train, shape, [&](u32 table, u32 id) { seen[table][id] = true; });
  for_each_id(split.validation, shape, [&](u32 table, u32& id) {
    if (!seen[table][id]) id = Schema::kReservedRow;
  });
  return split;
}

}  // namespace weft
