#pragma once

#include <deque>
#include <memory>

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Reads an Input into a RawTable, many chunks at a time. The result does not depend on the thread
/// count, or on where chunks end.
class Scanner {
 public:
  Scanner(const Input& input, const Expectation& expected, Threads& threads, Notes& notes);

  const RowOrigin& origin() const { return *reader_->origin; }

  /// Visits a column's cells in the first few thousand rows, which stay unread.
  void sample(std::string_view column, const char* wanted_by,
              FunctionRef<void(std::string_view, const CellPlace&)> visit);

  /// Appends some more rows to `table`. Returns false, having added none, at the end.
  bool scan(RawTable& table);

 private:
  void read_ahead(u64 chunks);

  std::unique_ptr<RowReader> reader_;
  Threads& threads_;
  std::deque<std::unique_ptr<RowChunk>> waiting_;
  bool ended_ = false;
  u64 wave_ = 2;
};

}  // namespace weft
