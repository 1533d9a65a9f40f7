#include "weft/models/inference/sorted_series.h"

#include <algorithm>

#include "weft/support/interrupt.h"

namespace weft {

void SortedSeries::add(u32 series, double value, float weight, bool is_positive) {
  if (held_.size() == most_held_) spill();
  held_.push_back({value, weight, series, is_positive ? 1U : 0U});
  last_visited_.reset();
}

void SortedSeries::sort_held() {
  std::sort(held_.begin(), held_.end(), [](const Entry& a, const Entry& b) {
    return a.series != b.series ? a.series < b.series : a.value < b.value;
  });
}

void SortedSeries::spill() {
  sort_held();
  try {
    if (!file_) file_.emplace(File::temporary());
    const u64 bytes = held_.size() * sizeof(Entry);
    file_->write(held_.data(), bytes, runs_.size() * bytes);
    runs_.push_back({runs_.size() * bytes, held_.size()});
    held_.clear();
  } catch (const Error&) {
    most_held_ = ~u64{0};
  }
}

void SortedSeries::start_merge() {
  sort_held();
  cursors_ = {{.next = held_}};
  for (const Run& run : runs_) cursors_.push_back({.rest = run});
  heads_ = {};
  for (std::size_t cursor = 0; cursor < cursors_.size(); ++cursor) offer(cursor);
}

void SortedSeries::offer(std::size_t cursor) {
  auto& [rest, buffer, next] = cursors_[cursor];
  if (next.empty() && rest.entries > 0) {
    InterruptScope::check();
    const u64 at_once = std::clamp<u64>((u64{1} << 18) / cursors_.size(), 64, 4096);
    buffer.resize(std::min(rest.entries, at_once));
    next = buffer;
    const File& file = file_.value();
    if (file.read(buffer.data(), next.size_bytes(), rest.offset) != next.size_bytes())
      fail(ErrorCode::io, "cannot read the scores back from {}", file.name());
    rest = {rest.offset + next.size_bytes(), rest.entries - next.size()};
  }
  if (!next.empty()) heads_.emplace(key_of(next.front()), cursor);
}

void SortedSeries::for_each_rising(u32 series, FunctionRef<void(const Entry&)> visit) {
  if (!last_visited_ || series <= *last_visited_) start_merge();
  last_visited_ = series;
  while (!heads_.empty() && heads_.top().first.first <= series) {
    const std::size_t cursor = heads_.top().second;
    heads_.pop();
    std::span<const Entry>& next = cursors_[cursor].next;
    do {
      if (next.front().series == series) visit(next.front());
      next = next.subspan(1);
    } while (!next.empty() && next.front().series <= series &&
             (heads_.empty() || key_of(next.front()) <= heads_.top().first));
    offer(cursor);
  }
}

}  // namespace weft
