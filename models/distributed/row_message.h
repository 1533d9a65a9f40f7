#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "weft/models/batch.h"
#include "weft/models/network.h"

namespace weft {

/// sums += values. It goes in pieces of a fixed length, which compilers vectorise at -O2.
inline void add_floats(std::span<const float> values, float* sums) {
  constexpr std::size_t kPiece = 4;
  const std::size_t in_pieces = values.size() / kPiece * kPiece;
  for (std::size_t first = 0; first < in_pieces; first += kPiece) {
    std::array<float, kPiece> piece;
    for (std::size_t i = 0; i < kPiece; ++i) piece[i] = sums[first + i] + values[first + i];
    std::ranges::copy(piece, sums + first);
  }
  for (std::size_t i = in_pieces; i < values.size(); ++i) sums[i] += values[i];
}

/// For each table, the most distinct rows that a batch can use; at least 1.
std::vector<u64> most_distinct_rows(const Network& network, const BatchCapacity& capacity);

/// What one worker and one owner exchange in a step: which of the owner's rows the worker needs,
/// and a place for their values, which later holds their gradients.
class RowMessage {
 public:
  /// `most_rows` has an entry for each table.
  RowMessage(const Network& network, std::span<const u64> most_rows);

  /// A count for each table. Call lay_out() once they are set or received.
  std::span<u32> counts() { return std::span(words_).first(tables()); }
  void lay_out();

  /// The counts, then each table's rows as the owner numbers them.
  std::span<u32> request() { return std::span(words_).first(row_starts_.back()); }
  std::span<u32> request_room() { return words_; }
  std::span<u32> rows(u32 table) { return {words_.data() + row_starts_[table], words_[table]}; }

  std::span<float> values() { return {values_.data(), value_starts_.back()}; }
  /// The rows of one table, side by side.
  float* values(u32 set, u32 table) {
    return values_.data() + value_starts_[set * tables() + table];
  }

 private:
  std::size_t tables() const { return row_starts_.size() - 1; }

  std::vector<u32> widths_;  ///< By set, then table.
  std::vector<u32> words_;
  std::vector<u64> row_starts_;
  std::vector<u64> value_starts_;
  std::vector<float> values_;
};

}  // namespace weft
