#include "weft/models/step/cache_lines.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "weft/support/fail.h"

namespace weft {

CacheLines::CacheLines(u64 rows, u64 lines, bool written)
    : rows_(rows), lines_(lines), written_(written) {
  chains_.fill(kNone);
}

// Sixteen chains for each doubling: a float's exponent and the first four bits after it.
u32& CacheLines::chain_of(const Row& row) {
  const auto top_bits = [](float value) { return std::bit_cast<u32>(value) >> 19; };
  const u32 chain = top_bits(row.uses) - top_bits(1);
  lowest_chain_ = std::min(lowest_chain_, chain);
  return chains_[chain];
}

// The latest goes first, since an epoch comes back to a row no sooner for having just had it.
void CacheLines::link(const Row& row) {
  const u32 next = std::exchange(chain_of(row), row.line);
  lines_[row.line].previous = kNone;
  lines_[row.line].next = next;
  if (next != kNone) lines_[next].previous = row.line;
}

void CacheLines::unlink(const Row& row) {
  const Line& line = lines_[row.line];
  (line.previous != kNone ? lines_[line.previous].next : chain_of(row)) = line.next;
  if (line.next != kNone) lines_[line.next].previous = line.previous;
}

void CacheLines::look_ahead(std::span<const std::span<u32>> steps) {
  step_ = 0;
  next_steps_.clear();
  for (std::size_t step = steps.size(); step-- > 0;) {
    for (auto id = steps[step].rbegin(); id != steps[step].rend(); ++id) {
      Row& row = rows_[*id];
      if (row.next_step == kNotInView && row.line != kNone) unlink(row);
      next_steps_.push_back(std::exchange(row.next_step, static_cast<std::uint8_t>(step)));
      if (row.uses < std::numeric_limits<std::uint16_t>::max()) ++row.uses;
    }
  }
}

void CacheLines::store(u32 line) {
  if (!std::exchange(lines_[line].is_changed, false)) return;
  stores.push_back({lines_[line].row, line});
  rows_[lines_[line].row].is_leaving = true;
}

u32 CacheLines::free_line() {
  if (filled_ < lines_.size()) return filled_++;
  while (lowest_chain_ < chains_.size() && chains_[lowest_chain_] == kNone) ++lowest_chain_;
  u32 line = kNone;
  if (lowest_chain_ < chains_.size()) {
    line = chains_[lowest_chain_];
    unlink(rows_[lines_[line].row]);
  } else {
    const auto needed_at = [&](u32 each) { return rows_[lines_[each].row].next_step; };
    if (by_need_.empty()) {
      for (u32 each = 0; each < lines_.size(); ++each) {
        if (needed_at(each) > step_) by_need_.push_back(each);
      }
      require(!by_need_.empty(), "a cache of {} rows cannot hold a batch", lines_.size());
      std::ranges::stable_sort(by_need_, {}, needed_at);
    }
    line = by_need_.back();
    by_need_.pop_back();
  }
  store(line);
  rows_[lines_[line].row].line = kNone;
  return line;
}

void CacheLines::place(std::span<u32> rows) {
  stores.clear();
  loads.clear();
  by_need_.clear();
  for (const u32 id : rows) {
    if (rows_[id].line != kNone) continue;
    const u32 line = rows_[id].line = free_line();
    lines_[line].row = id;
    loads.push_back({id, line});
  }
  for (u32& id : rows) {
    Row& row = rows_[id];
    row.next_step = next_steps_.back();
    next_steps_.pop_back();
    if (row.next_step == kNotInView) link(row);
    lines_[row.line].is_changed = written_;
    id = row.line;
  }
  ++step_;
}

void CacheLines::clean() {
  stores.clear();
  loads.clear();
  for (u32 line = 0; line < filled_; ++line) store(line);
}

}  // namespace weft
