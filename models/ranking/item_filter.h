#pragma once

#include <mutex>

#include "weft/models/ranking/ranking_model.h"

namespace weft {

/// Judges items by their side columns. Many threads may use it at once.
class ItemFilter {
 public:
  /// For the columns that the model holds, which it reads at the first condition.
  ItemFilter() = default;
  ItemFilter(const RankingModel& model, const SideFile& file);

  /// Leaves the `items` that meet a condition such as "price<20" or "genre=drama,comedy".
  void keep_matching(const RankingModel& model, std::string_view condition,
                     std::vector<u32>& items);

 private:
  struct Column {
    std::vector<u32> codes;              ///< For each item. The last code is for no value.
    TextMap<std::vector<u32>> codes_of;  ///< For each id, the cells that are it or list it.
    std::vector<double> values;          ///< For each code, its number or time, or NaN.
    bool holds_dates = false;
    bool has_other_convention = false;  ///< See Readings.

    double value_of(std::string_view typed, ReadingRules rules) const;
    std::vector<bool> equal_to(std::string_view list, ReadingRules rules) const;
    std::vector<bool> ordered(std::string_view sign, double bound) const;
  };

  void read(const RankingModel& model, const SideFile& file);

  std::once_flag is_read_;
  ColumnNames names_;
  std::vector<Column> columns_;
};

}  // namespace weft
