#pragma once

#include <deque>
#include <memory>

#include "weft/data/infer/raw_table.h"

namespace weft {

constexpr const char* kWeightless = "skipped, as the weight is 0";

u64 rows_in_sample(const RowOrigin& origin);

/// Reads an Input into a RawTable, many chunks at a time. The result does not depend on the thread
/// count, or on where chunks end.
class Scanner {
 public:
  Scanner(const Input& input, const Expectation& expected, Threads& threads, Notes& notes);

  const RowOrigin& origin() const { return *reader_->origin; }

  Layout layout() const { return reader_->layout(); }

  /// From now on, rows whose weight in this column is 0 are as if they were not there.
  void skip_weightless_rows(std::string column) { weight_ = std::move(column); }

  /// A column's cells in the first few thousand rows, which stay unread. They last until scan().
  Sample sample(std::string_view column, const char* wanted_by, const MissingCells& missing);

  /// Appends some more rows to `table`. Returns false, having added none, at the end.
  bool scan(RawTable& table);

 private:
  /// Unless it `may_wait`, it stops where a pipe pauses.
  void read_ahead(u64 chunks, bool may_wait);
  void parse(RowChunk& chunk) const;
  void parse_sample();

  std::unique_ptr<RowReader> reader_;
  Threads& threads_;
  std::deque<std::unique_ptr<RowChunk>> waiting_;
  std::string weight_;
  bool ended_ = false;
  u64 wave_ = 2;
  u64 sampled_rows_ = 0;
};

}  // namespace weft
