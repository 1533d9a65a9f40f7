#include "weft/models/inference/ranked_scores.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <queue>
#include <span>

#include "weft/support/fail.h"

namespace weft {

struct RankedScores::Store {
  File file = File::temporary();
  std::atomic<u64> size = 0;
};

void RankedScores::add(double score, float weight, bool positive) {
  has_nan_ = has_nan_ || std::isnan(score);
  if (has_nan_) return;
  if (held_.size() == most_held_) spill();
  held_.push_back({score, weight, positive ? 1U : 0U});
  totals_[positive ? 1 : 0] += weight;
}

void RankedScores::spill() {
  std::ranges::sort(held_, {}, &Row::score);
  try {
    if (!store_) store_ = std::make_shared<Store>();
    const u64 bytes = held_.size() * sizeof(Row);
    const u64 offset = store_->size.fetch_add(bytes);
    store_->file.write(held_.data(), bytes, offset);
    runs_.push_back({offset, held_.size()});
    held_.clear();
  } catch (const Error&) {
    most_held_ = ~u64{0};
  }
}

void RankedScores::for_each_rising(FunctionRef<void(const Row&)> visit) const {
  struct Cursor {
    Run rest;
    std::vector<Row> buffer;
    std::span<const Row> next;
  };
  const u64 rows_at_once = std::clamp<u64>((u64{1} << 18) / (runs_.size() + 1), 64, 4096);
  std::vector<Cursor> cursors{{.rest = {0, 0}, .next = held_}};
  for (const Run& run : runs_) cursors.push_back({.rest = run});
  using Head = std::pair<double, std::size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto offer = [&](std::size_t index) {
    auto& [rest, buffer, next] = cursors[index];
    if (next.empty() && rest.rows > 0) {
      buffer.resize(std::min(rest.rows, rows_at_once));
      next = buffer;
      if (store_->file.read(buffer.data(), next.size_bytes(), rest.offset) != next.size_bytes())
        fail(ErrorCode::io, "cannot read the scores back from {}", store_->file.name());
      rest = {rest.offset + next.size_bytes(), rest.rows - next.size()};
    }
    if (!next.empty()) heads.emplace(next.front().score, index);
  };
  for (std::size_t index = 0; index < cursors.size(); ++index) offer(index);
  while (!heads.empty()) {
    const std::size_t index = heads.top().second;
    heads.pop();
    std::span<const Row>& next = cursors[index].next;
    do {
      visit(next.front());
      next = next.subspan(1);
    } while (!next.empty() && (heads.empty() || next.front().score <= heads.top().first));
    offer(index);
  }
}

std::optional<RankedScores::Areas> RankedScores::areas() {
  if (has_nan_) return {};
  std::ranges::sort(held_, {}, &Row::score);
  double negatives = 0;
  double positives = 0;
  double ordered_pairs = 0;
  double tied_score = 0;
  double tied_negatives = 0;
  double tied_positives = 0;
  double precisions = 0;
  const auto end_tie = [&] {
    if (tied_positives > 0) {
      const double found = std::max(totals_[1] - positives, tied_positives);
      precisions += tied_positives * found / (found + std::max(totals_[0] - negatives, 0.0));
    }
    ordered_pairs += tied_positives * (negatives + tied_negatives / 2);
    negatives += std::exchange(tied_negatives, 0);
    positives += std::exchange(tied_positives, 0);
  };
  for_each_rising([&](const Row& row) {
    if (std::exchange(tied_score, row.score) != row.score) end_tie();
    (row.positive != 0 ? tied_positives : tied_negatives) += row.weight;
  });
  end_tie();
  if (negatives == 0 || positives == 0) return {};
  return Areas{ordered_pairs / (negatives * positives), precisions / positives};
}

}  // namespace weft
