// Queries lie across the lanes and items are broadcast from their own rows, so the catalogue needs
// no packing, and a tile's scores are compared with each query's worst while still in registers.
#include "weft/ops/ranking/top_k_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/ranking/top_k_cpu.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "weft/ops/embedding/row_codec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr u64 kTileItems = 6;
constexpr u64 kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr u64 kPanelQueries = kPanelVectors * kFullLanes;
/// A run of items stays in L2 while all of a task's panels pass over it.
constexpr u64 kRunFloats = 32 << 10;
constexpr u64 kTaskQueries = 256;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Found {
  float score = -kInfinity;
  u32 item = kNoItem;

  /// The better one is less.
  bool operator<(const Found& other) const {
    return score > other.score || (score == other.score && item < other.item);
  }
};

/// Some queries against a slice of the items.
class SliceSearch {
 public:
  /// `heaps` has k for each of the queries from `first_query` on.
  SliceSearch(const Search& search, u64 first_query, u64 queries, u64 k, Found* heaps)
      : search_(search), first_query_(first_query), queries_(queries), k_(k), heaps_(heaps) {
    thread_local Scratch memory;
    const u64 padded = round_up(queries, kPanelQueries);
    worst_ = memory.floats(padded * (width_ + 1) + run_items_ * width_);
    panels_ = worst_ + padded;
    decoded_ = panels_ + padded * width_;
    for (u64 query = 0; query < padded; ++query) {
      const bool is_live = query < queries;
      worst_[query] = is_live ? -kInfinity : kInfinity;
      float* const lane = panel_of(query) + query % kPanelQueries;
      for (u64 j = 0; j < width_; ++j)
        lane[j * kPanelQueries] = is_live ? Rows(search.queries)[first_query + query][j] : 0;
    }
  }

  void run(u64 begin, u64 end) {
    std::vector<const float*> rows(run_items_);
    for (u64 first = begin; first < end; first += run_items_) {
      const u64 count = std::min(run_items_, end - first);
      for (u64 i = 0; i < count; ++i) rows[i] = floats_of(item_at(first + i), i);
      std::fill(rows.begin() + static_cast<std::ptrdiff_t>(count), rows.end(), rows[0]);
      for (u64 query = 0; query < queries_; query += kPanelQueries) {
        for (u64 i = 0; i < count; i += kTileItems) {
          const u64 live = std::min(kTileItems, count - i);
          if (queries_ - query <= kFullLanes) {
            tile<1>(query, &rows[i], first + i, live);
          } else {
            tile<kPanelVectors>(query, &rows[i], first + i, live);
          }
        }
      }
    }
  }

 private:
  float* panel_of(u64 query) const {
    return panels_ + query / kPanelQueries * kPanelQueries * width_;
  }
  u32 item_at(u64 place) const {
    return candidates_ ? candidates_[place] : static_cast<u32>(place);
  }

  const float* floats_of(u64 item, u64 place_in_run) const {
    if (search_.items.type() == ElementType::fp32) return search_.items.host_data() + item * width_;
    float* const row = decoded_ + place_in_run * width_;
    if (search_.items.type() == ElementType::fp16) {
      decode_row(search_.items.host_data<Fp16>() + item * width_, 1, width_, row);
    } else {
      decode_row(search_.items.host_data<std::int8_t>() + item * width_,
                 search_.scales.host_data()[item], width_, row);
    }
    return row;
  }

  template <u64 kVectors>
  HWY_INLINE void tile(u64 query, const float* const* rows, u64 first, u64 live) {
    const Full d;
    hn::Vec<Full> sums[kTileItems][kVectors];
    WEFT_UNROLL for (u64 i = 0; i < kTileItems; ++i) {
      const float bias = biases_ != nullptr ? biases_[item_at(first + (i < live ? i : 0))] : 0;
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums[i][v] = hn::Set(d, bias);
    }
    const float* panel = panel_of(query);
    for (u64 j = 0; j < width_; ++j, panel += kPanelQueries) {
      hn::Vec<Full> lanes[kVectors];
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) lanes[v] = hn::Load(d, panel + v * kFullLanes);
      WEFT_UNROLL for (u64 i = 0; i < kTileItems; ++i) {
        const auto element = hn::Set(d, rows[i][j]);
        WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums[i][v] =
            hn::MulAdd(element, lanes[v], sums[i][v]);
      }
    }
    HWY_ALIGN float scores[kVectors][kTileItems * kFullLanes];
    u64 hits[kVectors] = {};
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
      auto most = sums[0][v];
      WEFT_UNROLL for (u64 i = 1; i < kTileItems; ++i) most = hn::Max(most, sums[i][v]);
      const auto reaches = hn::Ge(most, hn::Load(d, worst_ + query + v * kFullLanes));
      if (HWY_LIKELY(hn::AllFalse(d, reaches))) continue;
      hn::StoreMaskBits(d, reaches, reinterpret_cast<std::uint8_t*>(&hits[v]));
      WEFT_UNROLL for (u64 i = 0; i < kTileItems; ++i)
          hn::Store(sums[i][v], d, scores[v] + i * kFullLanes);
    }
    for (u64 v = 0; v < kVectors; ++v) {
      for (u64 bits = hits[v]; bits != 0; bits &= bits - 1) {
        const u64 lane = std::countr_zero(bits);
        offer(query + v * kFullLanes + lane, scores[v] + lane, first, live);
      }
    }
  }

  HWY_NOINLINE void offer(u64 query, const float* scores, u64 first, u64 live) {
    if (query >= queries_) return;
    Found* const heap = heaps_ + query * k_;
    for (u64 i = 0; i < live; ++i) {
      const Found found{scores[i * kFullLanes], item_at(first + i)};
      if (!(found < heap[0]) || skips(first_query_ + query, found.item)) continue;
      u64 at = 0;
      for (u64 child = 1; child < k_; child = 2 * at + 1) {
        child += child + 1 < k_ && heap[child] < heap[child + 1] ? 1 : 0;
        if (!(found < heap[child])) break;
        heap[std::exchange(at, child)] = heap[child];
      }
      heap[at] = found;
    }
    worst_[query] = heap[0].score;
  }

  bool skips(u64 query, u32 item) const {
    const u32* const starts = search_.skip_starts.host_data<u32>();
    const u32* const skipped = search_.skipped.host_data<u32>();
    return starts != nullptr &&
           std::binary_search(skipped + starts[query], skipped + starts[query + 1], item);
  }

  const Search& search_;
  const u64 width_ = search_.queries.columns();
  const u64 run_items_ = round_up(ceil_div(kRunFloats, width_), kTileItems);
  const u32* const candidates_ = search_.candidates.host_data<u32>();
  const float* const biases_ = search_.biases.host_data();
  u64 first_query_;
  u64 queries_;
  u64 k_;
  Found* heaps_;
  float* worst_;  ///< For each query, the score that an item must reach.
  float* panels_;
  float* decoded_;
};

void run_top_k(Threads& threads, const Search& search, const Tensor& best, const Tensor& scores) {
  constexpr u64 kLeastSlice = 4096;
  const u64 queries = search.queries.rows();
  const u64 k = best.columns();
  const u64 count = search.candidates ? search.candidates.size() : search.items.rows();
  const u64 block =
      std::min(kTaskQueries, round_up(ceil_div(queries, threads.count()), kPanelQueries));
  const u64 blocks = ceil_div(queries, block);
  const u64 slices = std::clamp<u64>(threads.count() / blocks, 1,
                                     std::max<u64>(count / std::max(kLeastSlice, 8 * k), 1));
  std::vector<Found> heaps(slices * queries * k);
  threads.run(blocks * slices, [&](u64 task) HWY_ATTR {
    const u64 first = task / slices * block;
    const u64 slice = task % slices;
    SliceSearch(search, first, std::min(block, queries - first), k,
                &heaps[(slice * queries + first) * k])
        .run(count * slice / slices, count * (slice + 1) / slices);
  });
  threads.run_ranges(queries, ceil_div(kLeastSlice, k), [&](u64 begin, u64 end) HWY_ATTR {
    std::vector<Found> all(slices * k);
    for (u64 query = begin; query < end; ++query) {
      for (u64 slice = 0; slice < slices; ++slice)
        std::copy_n(&heaps[(slice * queries + query) * k], k, &all[slice * k]);
      std::sort(all.begin(), all.end());
      for (u64 i = 0; i < k; ++i) {
        best.host_data<u32>()[query * k + i] = all[i].item;
        scores.host_data()[query * k + i] = all[i].score;
      }
    }
  });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_top_k);

void top_k(Threads& threads, const Search& search, const Tensor& best, const Tensor& scores) {
  HWY_DYNAMIC_DISPATCH(run_top_k)(threads, search, best, scores);
}

}  // namespace weft::cpu
#endif
