#include <fmt/format.h>

#include "weft/data/read/arrow_cells.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

template <class Value>
CellWriter writer_of(const std::vector<Value>& values, const std::string&, ReadingRules,
                     StatedColumn& stated) {
  stated.holds_numbers = std::is_arithmetic_v<Value>;
  return [&](std::string& cell, u64 row) {
    if constexpr (std::is_arithmetic_v<Value>) {
      append_number_text(cell, values[row]);
      return !cell.empty();
    } else {
      cell += values[row];
      return true;
    }
  };
}

CellWriter writer_of(const CodedTexts& values, const std::string& name, ReadingRules,
                     StatedColumn& stated) {
  using enum CodedTexts::Meaning;
  stated = {{}, values.meaning == numbers, values.labels};
  stated.holds_floats = values.meaning == floats;
  if (values.meaning == ids || values.meaning == lists || stated.holds_floats)
    stated.type = values.meaning == ids ? CellType::id : CellType::list;
  return [&](std::string& cell, u64 row) {
    const std::int32_t code = values.codes[row];
    if (std::cmp_greater_equal(code, values.texts.size())) {
      fail(ErrorCode::bad_input, "the data row {}: column {} has code {}, but only {}", row + 1,
           shown(name), code, counted(values.texts.size(), "text"));
    }
    if (code >= 0) cell += values.texts[code];
    return code >= 0;
  };
}

CellWriter writer_of(const Timestamps& values, const std::string& name, ReadingRules rules,
                     StatedColumn& stated) {
  require(values.offsets.empty() || values.offsets.size() == values.size(),
          "column {} needs an offset for each time, or none", shown(name));
  stated = {.type = CellType::date, .zone = TimeZone::named(values.zone)};
  return [&values, rules](std::string& cell, u64 row) {
    if (values.ticks[row] == Timestamps::kNone) return false;
    const auto offset = values.offsets.empty() ? std::nullopt : std::optional(values.offsets[row]);
    append_date_text(cell, values.ticks[row], values.ticks_in_second, offset, rules);
    return true;
  };
}

template <class Float>
CellWriter writer_of(const FloatLists<Float>& lists, const std::string& name, ReadingRules,
                     StatedColumn& stated) {
  require(std::ranges::is_sorted(lists.starts) && lists.starts.at(0) == 0 &&
              std::cmp_equal(lists.starts.back(), lists.values.size()),
          "the starts of column {} must rise from 0 to the number of its values", shown(name));
  stated = {.type = CellType::list, .holds_floats = true};
  return [&lists](std::string& cell, u64 row) {
    for (std::int64_t at = lists.starts[row]; at < lists.starts[row + 1]; ++at) {
      if (at > lists.starts[row]) cell += '|';
      // Spelt as Python spells them, for a model that takes them as ids.
      const Float value = lists.values[at];
      if (std::abs(value) >= Float(1e-4) && std::abs(value) < Float(1e-3)) {
        fmt::format_to(std::back_inserter(cell), "{}", value);
      } else {
        append_number_text(cell, value);
      }
    }
    return lists.starts[row] < lists.starts[row + 1];
  };
}

CellWriter writer_of(const ArrowValues& values, const std::string&, ReadingRules rules,
                     StatedColumn& stated) {
  // Only files were ever read by the first rules for times.
  const ArrowCells cells(values.column->field, std::max(rules, ReadingRules::schema2));
  stated = cells.stated();
  return [cells, &table = *values.column->batches](std::string& cell, std::int64_t row) {
    const size_t batch = std::ranges::upper_bound(table.starts, row) - table.starts.begin() - 1;
    return cells.append(cell, table.arrays[batch], row - table.starts[batch], table.starts[batch]);
  };
}

struct FrameWriters {
  std::shared_ptr<const std::vector<FrameColumn>> frame;
  std::vector<CellWriter> columns;  ///< Empty for one that is not used.
};

class FrameReader : public RowReader {
 public:
  FrameReader(const std::shared_ptr<const std::vector<FrameColumn>>& frame,
              const Expectation& expected)
      : writers_(std::make_shared<FrameWriters>(FrameWriters{frame})) {
    RowOrigin about{.name = "the data", .unit = "row", .has_nulls = true};
    std::vector<std::string> names;
    ColumnChoice choice(expected);
    for (const FrameColumn& column : *frame) {
      if (!choice.takes(column.name, column.role)) continue;
      const u64 size = std::visit([](const auto& values) { return values.size(); }, column.values);
      if (names.empty()) rows_ = size;
      names.push_back(column.name);
      require(size == rows_, "column {} has {}, but column {} has {}", shown(column.name),
              counted(size, "row"), shown(names[0]), rows_);
      StatedColumn& stated = about.stated.emplace_back();
      const bool is_used = trimmed(column.name).empty() || expected.uses(column.name);
      writers_->columns.push_back(is_used ? frame_cells(column, expected.rules, stated) : nullptr);
    }
    require(!names.empty(), "the data has no columns");
    about.name_columns(std::move(names), expected);
    origin = std::make_shared<RowOrigin>(std::move(about));
    chunk_rows_ = std::clamp<u64>(4 * kChunkBytes / (bytes_in_row() + 1), 1,
                                  rows_in_chunk(writers_->columns.size()));
  }

  std::unique_ptr<RowChunk> next() override {
    if (done_ == rows_) return nullptr;
    const u64 begin = std::exchange(done_, std::min(rows_, done_ + chunk_rows_));
    const auto write_rows = [writers = writers_, begin, end = done_](WrittenChunk& chunk) {
      std::string cell;
      for (u64 row = begin; row < end; ++row) {
        for (const CellWriter& writer : writers->columns) {
          cell.clear();
          writer&& writer(cell, row) ? chunk.write_cell(cell) : chunk.write_null();
        }
        chunk.lines.push_back(row + 1);
      }
    };
    return std::make_unique<WrittenChunk>(origin, write_rows);
  }

 private:
  /// The mean of a few rows from all over the frame.
  u64 bytes_in_row() const {
    const u64 judged = std::min<u64>(rows_ / 32, 64);
    u64 bytes = 0;
    for (u64 i = 0; i < judged; ++i) {
      for (const CellWriter& writer : writers_->columns) {
        if (std::string cell; writer && writer(cell, i * (rows_ / judged))) bytes += cell.size();
      }
    }
    return bytes / std::max<u64>(judged, 1);
  }

  std::shared_ptr<FrameWriters> writers_;
  u64 rows_ = 0;
  u64 chunk_rows_ = 0;
  u64 done_ = 0;
};

}  // namespace

CellWriter frame_cells(const FrameColumn& column, ReadingRules rules, StatedColumn& stated) {
  return std::visit(
      [&](const auto& values) { return writer_of(values, column.name, rules, stated); },
      column.values);
}

std::unique_ptr<RowReader> read_frame(const std::shared_ptr<const std::vector<FrameColumn>>& frame,
                                      const Expectation& expected) {
  return std::make_unique<FrameReader>(frame, expected);
}

}  // namespace weft
