#include "weft/data/encode/target_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace weft {

TargetEncoder::TargetEncoder(const std::vector<Target>& targets, const RawTable& table)
    : table_(table) {
  for (const u32 index : table.plan.targets) {
    const Target& target = targets.at(columns_.size());
    columns_.push_back({target, table.columns[index], width_, LabelEncoder(target), {}});
    width_ += target.width();
  }
}

void TargetEncoder::forget_codes() {
  for (Column& column : columns_) column.by_code.clear();
}

void TargetEncoder::map_new_codes() {
  for (Column& column : columns_) {
    for (u32 code = column.by_code.size(); code < column.raw.dictionary.size(); ++code) {
      column.by_code.push_back(code == 0 ? NAN : column.labels.encode(column.raw, code));
      if (code == 0 || !std::isnan(column.by_code.back())) continue;
      if (column.target.task == Task::multilabel) {
        if (first_unknown_in_list_.empty())
          first_unknown_in_list_ = label_example(column.raw, code);
      } else if (first_unknown_class_.empty()) {
        first_unknown_class_ = label_example(column.raw, code);
        unknown_class_error_ =
            fmt::format("the label {} is not one that the model was trained on: {}",
                        first_unknown_class_, listed(column.target.classes));
      }
    }
  }
}

RowSplit TargetEncoder::rows_with_unknown_class() const {
  RowSplit unknown(table_.rows);
  if (first_unknown_class_.empty()) return unknown;
  for (const Column& column : columns_) {
    if (column.raw.plan.type != CellType::id) continue;
    table_.for_each_row([&](const RawBlock& block, u64 row) {
      const u32 code = block.cells(column.raw)[row];
      if (code != 0 && std::isnan(column.by_code[code])) unknown[block.first_row + row] = true;
    });
  }
  return unknown;
}

void TargetEncoder::encode_cell(const Column& column, const RawBlock& block, u32 row,
                                float* values) {
  const Target& target = column.target;
  if (column.raw.plan.type == CellType::id) {
    *values = column.by_code[block.cells(column.raw)[row]];
  } else if (!block.has_target(column.raw, row)) {
    std::fill_n(values, target.width(), NAN);
  } else if (column.raw.plan.type == CellType::list) {
    std::fill_n(values, target.width(), 0.0F);
    for (const u32 code : block.ids(column.raw, row)) {
      if (!std::isnan(column.by_code[code])) values[static_cast<u32>(column.by_code[code])] = 1;
    }
  } else {
    *values =
        static_cast<float>(std::clamp(target.stored(block.value(column.raw, row)), -1e30, 1e30));
  }
}

void TargetEncoder::encode(const RawBlock& block, std::span<const u32> rows,
                           std::span<float> values, u64 first_row) const {
  for (const Column& column : columns_) {
    for (size_t i = 0; i < rows.size(); ++i)
      encode_cell(column, block, rows[i], &values[(first_row + i) * width_ + column.first]);
  }
}

}  // namespace weft
