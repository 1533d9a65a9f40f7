#pragma once

#include "weft/data/read/records.h"
#include "weft/data/read/rows.h"

namespace weft {

/// About how much text one task parses. Its cells then stay in a core's own cache.
constexpr u64 kChunkBytes = u64{1} << 17;

/// How many rows make a chunk, in formats that come by column.
constexpr u64 rows_in_chunk(u64 width) {
  return std::max<u64>(32, 32768 / std::max<u64>(width, 1));
}

std::unique_ptr<RowReader> read_delimited(RecordCutter cutter, const ReadOptions& options,
                                          const Expectation& expected, Notes& notes);

/// Whether the lines are libsvm, libfm or libffm rows.
bool looks_sparse(const RecordText& head);
/// Reads all parts to name the columns that their indices will make.
std::vector<std::string> survey_sparse(size_t parts, FunctionRef<RecordCutter(size_t)> open,
                                       Notes& notes);
std::unique_ptr<RowReader> read_sparse(RecordCutter cutter, const std::vector<std::string>& columns,
                                       const std::string& target);

/// Whether this build has Apache Arrow.
bool reads_parquet();
/// `file` holds the same bytes as `stream`, or is null.
std::unique_ptr<RowReader> read_parquet(ByteStream& stream, const File* file);

std::unique_ptr<RowReader> read_frame(std::shared_ptr<const std::vector<FrameColumn>> frame);

}  // namespace weft
