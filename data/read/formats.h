#pragma once

#include "weft/data/read/records.h"
#include "weft/data/read/rows.h"

namespace weft {

/// How many rows make a chunk, in formats that come by column.
constexpr u64 rows_in_chunk(u64 width) {
  return std::max<u64>(32, 32768 / std::max<u64>(width, 8));
}

/// Opens any part of an input from its start, for a format whose columns take all rows to tell.
using PartOpener = FunctionRef<RecordCutter(size_t)>;

/// Refuses, by name, content that Weft does not read.
void refuse_foreign_bytes(ByteStream& stream);
void refuse_foreign_text(const RecordText& head, const std::string& name,
                         const ReadOptions& options, const Expectation& expected);

std::unique_ptr<RowReader> read_delimited(RecordCutter cutter, const ReadOptions& options,
                                          const Expectation& expected, Notes& notes);

/// For formats with a row on each line, where a short line can stand for very many cells.
using LineWriter = std::function<void(const RecordText&, WrittenChunk&)>;
std::unique_ptr<RowReader> read_lines(RecordCutter cutter, RowOrigin about, LineWriter write_rows);

/// The column for the weight in LABEL:WEIGHT.
constexpr const char* kSparseWeight = "weight";
/// Among the names of a survey, it says that a row may have several labels, as in 2,4.
constexpr const char* kSparseLabelLists = "|";
/// Empty for a name that sparse rows do not make.
std::optional<CellType> type_of_sparse_column(std::string_view name);
/// Whether the lines are libsvm, libfm or libffm rows. If that `is_expected`, labels alone are.
bool looks_sparse(const RecordText& head, bool is_expected);
/// Reads all parts to name the columns that their indices will make.
std::vector<std::string> survey_sparse(size_t parts, PartOpener open, ReadingRules rules,
                                       Notes& notes);
std::unique_ptr<RowReader> read_sparse(RecordCutter cutter, const std::vector<std::string>& columns,
                                       const Expectation& expected);

bool looks_like_json_lines(const RecordText& head);
/// Unless columns are expected, it first reads all `parts` to name them.
std::unique_ptr<RowReader> read_json_lines(RecordCutter cutter, size_t parts, PartOpener open,
                                           const Expectation& expected, Notes& notes);

std::unique_ptr<RowReader> read_parquet(const File& file, const std::string& name,
                                        const Expectation& expected);

/// Appends the cell of a row, or returns false for a null.
using CellWriter = std::function<bool(std::string&, u64)>;
/// The column must outlive it.
CellWriter frame_cells(const FrameColumn& column, ReadingRules rules, StatedColumn& stated);
std::unique_ptr<RowReader> read_frame(const std::shared_ptr<const std::vector<FrameColumn>>& frame,
                                      const Expectation& expected);

}  // namespace weft
