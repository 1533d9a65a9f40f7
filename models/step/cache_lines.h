#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// A row of a table, and its place in the cache.
struct CachedRow {
  u32 row = 0;
  u32 line = 0;
};

/// Which of one table's rows a cache holds, and where. It gives up a row that none of the steps in
/// view needs, the least used first, and only then the row that is needed last.
class CacheLines {
 public:
  static constexpr u64 kMostSteps = 128;

  /// A cache that is not `written` never has a row to store.
  CacheLines(u64 rows, u64 lines, bool written);

  /// The distinct rows of each of the next steps.
  void look_ahead(std::span<const std::span<u32>> steps);
  /// Replaces the next step's rows by their lines, and lists what must move first.
  void place(std::span<u32> rows);
  /// Lists all changed rows as stores. They stay in the cache.
  void clean();

  std::vector<CachedRow> stores;  ///< To the host, before the loads.
  std::vector<CachedRow> loads;

  /// A row that is listed as a store is on its way until this is called.
  void arrived(u32 row) { rows_[row].is_leaving = false; }
  bool is_leaving(u32 row) const { return rows_[row].is_leaving; }

 private:
  static constexpr u32 kNone = ~0U;
  static constexpr std::uint8_t kNotInView = 255;

  struct Row {
    u32 line = kNone;
    std::uint16_t uses = 0;  ///< The steps that have had it, or will among those in view.
    std::uint8_t next_step = kNotInView;
    bool is_leaving = false;
  };

  /// Lines whose rows are not in view are chained, by how often those were used.
  struct Line {
    u32 row = kNone;
    u32 previous = kNone;
    u32 next = kNone;
    bool is_changed = false;
  };

  u32& chain_of(const Row& row);
  void link(const Row& row);
  void unlink(const Row& row);
  u32 free_line();
  void store(u32 line);

  std::vector<Row> rows_;
  std::vector<Line> lines_;
  bool written_;
  u32 filled_ = 0;
  std::array<u32, 256> chains_{};
  u32 lowest_chain_ = 0;  ///< None before it has a line.
  std::uint8_t step_ = 0;
  std::vector<std::uint8_t> next_steps_;  ///< For each row of each step in view, the last first.
  std::vector<u32> by_need_;              ///< Lines that later steps need, the latest last.
};

}  // namespace weft
