#pragma once

#include <algorithm>

#include "weft/data/infer/column_types.h"
#include "weft/data/infer/vector_columns.h"
#include "weft/data/limits.h"
#include "weft/support/decoded_stream.h"
#include "weft/support/fail.h"

namespace weft {

/// Turns a chunk into a block. Dictionaries are only read while blocks are built; ids that are not
/// yet in them are added afterwards, in row order.
class BlockBuilder {
 public:
  void build(std::unique_ptr<RowChunk> chunk, const RawTable& table) {
    chunk_ = std::move(chunk);
    for (const RawColumn& column : table.columns) {
      if (!column.plan.seeks_markers) continue;
      for_each_cell(column.plan.name, [&](u64, std::string_view cell) {
        if (!cell.empty() && table.plan.missing.contains(cell)) marker_ids_.emplace(cell);
      });
    }
    if (!table.plan.targets.empty()) drop_rows_without_target(table);
    block_.rows = chunk_->rows();
    columns_.resize(table.columns.size());
    for (size_t i = 0; chunk_->is_doubtful && i < columns_.size(); ++i) check_cells(table, i);

    u64 words = table.row_words * block_.rows;
    list_end_ = words;
    for (const RawColumn& column : table.columns) {
      if (column.plan.type != CellType::list) continue;
      const std::string_view separator = separator_of(column, table);
      for_each_cell(column.plan.name, [&](u64, std::string_view cell) {
        for_each_id(cell, separator, table, [&](std::string_view) { ++words; });
      });
    }
    block_.words = table.store->allocate<u32>(words);
    for (size_t i = 0; i < columns_.size(); ++i) {
      const ColumnPlan& plan = table.columns[i].plan;
      if (plan.type == CellType::list) convert_lists(table, i);
      if (plan.type == CellType::id) convert_ids(table, i);
      if (plan.type == CellType::vector) convert_vectors(table, i);
      if (!plan.has_ids() && plan.has_values()) convert_values(table, i);
    }

    for (const std::string& name : table.plan.keep) {
      auto& kept = kept_.emplace_back();
      const u32 column = chunk_->origin->index_of(name, "--keep names");
      for (u64 row = 0; row < block_.rows; ++row) kept.push_back(chunk_->as_written(row, column));
    }
    chunk_->cells = decltype(chunk_->cells)();
  }

  void add_new_ids(RawTable& table, size_t index) {
    RawColumn& column = table.columns[index];
    const bool has_classes = column.is_target && column.plan.type == CellType::id;
    for (const NewId& id : columns_[index].new_ids) {
      const u32 code = column.dictionary.add({id.text, id.size});
      block_.words[id.word] = code;
      if (has_classes && code == column.label_places.size() && code < kMostLabelPlaces)
        column.label_places.push_back(where(id.word % block_.rows));
    }
    column.evidence.merge(columns_[index].evidence);
    column.bad_text.merge(columns_[index].bad_text);
    column.read_new_numbers();
  }

  void append_to(RawTable& table) {
    block_.first_row = std::exchange(table.rows, table.rows + block_.rows);
    if (block_.rows > 0) table.blocks.push_back(block_);
    table.marker_ids.merge(marker_ids_);
    table.rows_without_target.merge(rows_without_target_);
    for (const auto& [what, oddity] : chunk_->oddities) table.oddities[what].merge(oddity);
    for (size_t i = 0; i < kept_.size(); ++i) {
      std::move(kept_[i].begin(), kept_[i].end(), std::back_inserter(table.kept[i]));
    }
  }

 private:
  static constexpr u64 kMostLabelPlaces = 1024;

  struct NewId {
    const char* text;
    u32 size;
    u32 word;
  };
  struct Column {
    std::vector<NewId> new_ids;
    Evidence evidence;
    Tally bad_text;
  };

  CellPlace place_of(u64 row) const { return {*chunk_->origin, chunk_->lines[row]}; }
  std::string where(u64 row) const { return chunk_->origin->place(chunk_->lines[row]); }

  u64 index_of(const std::string& column) const {
    return chunk_->origin->index_of(column, "is needed");
  }

  template <class Visit>
  void for_each_cell(const std::string& column, const Visit& visit) const {
    const u64 index = index_of(column);
    const u64 width = chunk_->width();
    const u64 rows = chunk_->rows();
    const std::string_view* cells = chunk_->cells.data();
    for (u64 row = 0; row < rows; ++row) visit(row, cells[row * width + index]);
  }

  /// A reader joins the items of a typed list by |, whatever the model's files had.
  std::string_view separator_of(const RawColumn& column, const RawTable& table) const {
    const bool is_typed =
        chunk_->origin->stated_of(index_of(column.plan.name)).type == CellType::list;
    if (is_typed && table.plan.rules >= ReadingRules::schema4) return "|";
    return column.plan.separator;
  }

  template <class Visit>
  static void for_each_id(std::string_view cell, std::string_view separator, const RawTable& table,
                          const Visit& visit) {
    if (!table.plan.missing.contains(cell)) for_each_item(cell, separator, table.plan.rules, visit);
  }

  /// An empty cell is a list of no labels, unless it is a null.
  static bool lacks_target(std::string_view cell, const RawColumn& column, const RawTable& table) {
    if (column.plan.type != CellType::list || !cell.empty())
      return table.plan.missing.contains(cell);
    return column.plan.has_printed_lists || column.plan.indicators > 0 ||
           (cell.data() == nullptr && table.plan.rules >= ReadingRules::schema4);
  }

  void drop_rows_without_target(const RawTable& table) {
    const std::vector<u32>& targets = table.plan.targets;
    std::vector<u64> places;
    places.reserve(targets.size());
    for (const u32 target : targets) places.push_back(index_of(table.columns[target].plan.name));
    chunk_->drop_rows([&](u64 row) {
      for (size_t i = 0; i < places.size(); ++i) {
        if (!lacks_target(chunk_->cell(row, places[i]), table.columns[targets[i]], table))
          return false;
      }
      rows_without_target_.add(chunk_->cell(row, places[0]), place_of(row));
      return true;
    });
  }

  void check_cells(const RawTable& table, size_t index) {
    const std::string& name = table.columns[index].plan.name;
    for_each_cell(name, [&](u64 row, std::string_view cell) {
      if (cell.size() > kMaxCellBytes) {
        fail(ErrorCode::bad_input, "{}: the cell in column {} is longer than the limit of {}",
             where(row), shown(name), format_bytes(kMaxCellBytes));
      }
      if (!is_utf8(cell)) columns_[index].bad_text.add("", place_of(row));
    });
  }

  void defer_id(size_t index, std::string_view id, u64 word) {
    columns_[index].new_ids.push_back(
        {id.data(), static_cast<u32>(id.size()), static_cast<u32>(word)});
  }

  void convert_ids(const RawTable& table, size_t index) {
    const RawColumn& column = table.columns[index];
    const MissingCells& missing = table.plan.missing;
    const std::span<u32> codes(block_.cells(column), block_.rows);
    if (column.plan.hashed) {
      return for_each_cell(column.plan.name, [&](u64 row, std::string_view cell) {
        codes[row] = hash_of_id(missing.contains(cell) ? "" : cell, column.rules);
      });
    }
    const u64 place = index_of(column.plan.name);
    if (codes.empty()) return;
    column.dictionary.find_each(&chunk_->cells[place], chunk_->width(), codes);
    for_each_cell(column.plan.name, [&](u64 row, const std::string_view& cell) {
      if (codes[row] != Dictionary::kAbsent) return;
      codes[row] = 0;
      if (!missing.contains(cell)) defer_id(index, cell, column.offset * block_.rows + row);
    });
    if (!column.plan.with_number) return;
    for_each_cell(column.plan.name, [&](u64 row, std::string_view cell) {
      if (!missing.contains(cell)) columns_[index].evidence.add_number(cell, place_of(row));
    });
  }

  void convert_lists(const RawTable& table, size_t index) {
    const RawColumn& column = table.columns[index];
    u32* const bounds = block_.cells(column);
    const std::string_view separator = separator_of(column, table);
    for_each_cell(column.plan.name, [&](u64 row, std::string_view cell) {
      if (column.is_target && lacks_target(cell, column, table)) {
        bounds[2 * row] = bounds[2 * row + 1] = 0;
        return;
      }
      bounds[2 * row] = list_end_;
      u64 place = 0;
      bool are_indicators = column.plan.indicators > 0;
      for_each_id(cell, separator, table, [&](std::string_view id) {
        if (column.plan.indicators > 0) {
          const std::optional<bool> is_set = indicator_value(id);
          are_indicators &= is_set && ++place <= column.plan.indicators;
          if (!are_indicators || is_set == false) return;
          id = indicator_label(place - 1);
        }
        const u32 code =
            column.plan.hashed ? hash_of_id(id, column.rules) : column.dictionary.find(id);
        if (!column.plan.hashed && code == Dictionary::kAbsent) defer_id(index, id, list_end_);
        block_.words[list_end_++] = code;
      });
      bounds[2 * row + 1] = list_end_;
      if (column.plan.indicators == 0 || (are_indicators && place == column.plan.indicators))
        return;
      fail(ErrorCode::bad_input,
           "{}: the target {} is {}, but the rows before it have 0 or 1 for each of {} labels",
           where(row), shown(column.plan.name), shown(cell), column.plan.indicators);
    });
  }

  void convert_vectors(const RawTable& table, size_t index) {
    const ColumnPlan& plan = table.columns[index].plan;
    u32* const words = block_.cells(table.columns[index]);
    std::vector<float> values;
    for_each_cell(plan.name, [&](u64 row, std::string_view cell) {
      const std::string_view word =
          read_vector(table.plan.missing.contains(cell) ? "" : cell, values);
      if (!word.empty()) {
        fail(ErrorCode::bad_input, "{}: the vector in column {} has {}, which is no number",
             where(row), shown(plan.name), shown(word));
      }
      if (values.empty()) values.assign(plan.dimensions, NAN);
      if (values.size() != plan.dimensions) {
        fail(ErrorCode::bad_input,
             "{}: the vector in column {} has {}, and the column's others have {}. To train on "
             "them as lists of ids, give --multi-valued",
             where(row), shown(plan.name), counted(values.size(), "number"), plan.dimensions);
      }
      std::memcpy(words + row * plan.dimensions, values.data(), values.size() * sizeof(float));
    });
  }

  void convert_values(const RawTable& table, size_t index) {
    const ColumnPlan& plan = table.columns[index].plan;
    Evidence& evidence = columns_[index].evidence;
    u32* const words = block_.cells(table.columns[index]);
    const bool is_weight = index == table.plan.weight;
    const bool is_target = table.columns[index].is_target;
    for_each_cell(plan.name, [&](u64 row, std::string_view cell) {
      double value = kNoValue;
      const bool is_missing = table.plan.missing.contains(cell);
      if (!is_missing && plan.type == CellType::date) {
        const DateReadings date = read_date(cell, true, table.plan.rules);
        evidence.add(cell, date, place_of(row));
        value = date.instant(plan.other_convention, plan.zone, table.plan.rules);
        if (date.offset && !std::isnan(value)) evidence.offsets.add(value, *date.offset);
      } else if (!is_missing) {
        if (cell[0] > '9' && plain_spelling(cell)) cell = (cell[0] | 0x20) == 't' ? "1" : "0";
        value = evidence.add_number(cell, place_of(row)).under(plan.other_convention);
      }
      if (is_weight || (is_target && !is_missing)) check_required(table, index, cell, value, row);
      if (value < 0 && !plan.unsigned_for.empty()) {
        fail(ErrorCode::bad_input, "{}: the target {} is {}, but --loss {} needs zero or more",
             where(row), shown(plan.name), shown(cell), plan.unsigned_for);
      }
      if (plan.has_floats()) {
        words[row] = std::bit_cast<u32>(static_cast<float>(value));
      } else {
        std::memcpy(words + 2 * row, &value, sizeof value);
      }
    });
  }

  /// Weights and targets cannot be taken as missing, as other cells that make no sense are.
  void check_required(const RawTable& table, size_t index, std::string_view cell, double value,
                      u64 row) const {
    const bool is_weight = index == table.plan.weight;
    if (std::abs(value) < 1e38 && (value >= 0 || !is_weight)) return;
    std::string what = is_weight ? "weight" : "target";
    if (!is_weight && table.plan.targets.size() > 1)
      what += " " + shown(table.columns[index].plan.name);
    fail(ErrorCode::bad_input, "{}: the {} is {}, but must be a finite number{}", where(row), what,
         shown(cell),
         is_weight ? ", zero or more" : ". To skip such rows, list the word in --missing");
  }

  std::unique_ptr<RowChunk> chunk_;
  RawBlock block_;
  u64 list_end_ = 0;
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> kept_;
  Tally rows_without_target_;
  std::set<std::string> marker_ids_;
};

}  // namespace weft
