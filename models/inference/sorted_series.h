#pragma once

#include <optional>
#include <queue>
#include <span>
#include <vector>

#include "weft/support/file.h"

namespace weft {

/// Sorts any number of series of weighted values, in a few megabytes for them all. Beyond those,
/// sorted runs wait in a temporary file, or in memory where none can be written.
class SortedSeries {
 public:
  struct Entry {
    double value;  ///< Not NaN.
    float weight;
    u32 series : 31;
    u32 is_positive : 1;
  };

  explicit SortedSeries(u64 most_held = u64{1} << 19) : most_held_(most_held) {}

  u32 add_series() { return series_count_++; }
  void add(u32 series, double value, float weight, bool is_positive = false);
  /// Asking for the series in the order they were added takes one pass over the entries.
  void for_each_rising(u32 series, FunctionRef<void(const Entry&)> visit);

 private:
  struct Run {
    u64 offset = 0;
    u64 entries = 0;
  };
  struct Cursor {
    Run rest;
    std::vector<Entry> buffer;
    std::span<const Entry> next;
  };
  using Key = std::pair<u32, double>;
  using Head = std::pair<Key, std::size_t>;

  static Key key_of(const Entry& entry) { return {u32{entry.series}, entry.value}; }
  void sort_held();
  void spill();
  void start_merge();
  /// Puts a cursor among the heads, unless its run has ended.
  void offer(std::size_t cursor);

  u64 most_held_;
  u32 series_count_ = 0;
  std::vector<Entry> held_;
  std::optional<File> file_;
  std::vector<Run> runs_;
  std::optional<u32> last_visited_;  ///< Empty unless a merge is under way.
  std::vector<Cursor> cursors_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
};

}  // namespace weft
