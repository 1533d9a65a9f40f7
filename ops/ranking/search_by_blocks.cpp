#include "weft/ops/ranking/search_by_blocks.h"

#include "op_kernels.h"
#include "weft/ops/launching.h"
#include "weft/ops/planning/id_sorter.h"

namespace weft {
namespace {

constexpr u64 kBlockItems = 32;
constexpr u64 kSearchedQueries = 64;
constexpr u64 kSearchedBlocks = 4;
constexpr u64 kSortedKeys = 2 * u64{kGroupSize};

enum class SearchKeys : u32 { of_blocks, of_chosen_blocks, of_all_items };

/// What is left of `length` keys when each run of `size` keeps its first `kept`.
u64 keys_left(u64 length, u64 size, u64 kept) {
  return length / size * kept + std::min(length % size, kept);
}

class BlockSearch {
 public:
  BlockSearch(Device& device, const Search& search, u64 k)
      : device_(device),
        k_(k),
        blocks_(ceil_div(search.count(), kBlockItems)),
        // Else most items would be scored twice.
        has_maxima_(blocks_ > 2 * k),
        rescored_(has_maxima_ ? k * kBlockItems : search.count()),
        stride_(keys_left(std::max(blocks_, rescored_), kSortedKeys, std::min(k, kSortedKeys))) {
    constexpr u64 kMostWords = u64{1} << 25;
    const u64 fitting = kMostWords / (blocks_ + 6 * stride_ + 1);
    at_once_ = std::min(search.queries.rows(), fitting > kSearchedQueries
                                                   ? fitting - fitting % kSearchedQueries
                                                   : std::max<u64>(fitting, 1));
    const u64 list_words = 2 * at_once_ * stride_;
    const Tensor all = make_tensor(device, 1, 3 * list_words + at_once_ * blocks_);
    chosen_ = all.view(0, 1, list_words);
    runs_ = all.view(list_words, 1, list_words);
    spare_ = all.view(2 * list_words, 1, list_words);
    maxima_ = all.view(3 * list_words, at_once_, blocks_);
  }

  u64 queries_at_once() const { return at_once_; }

  void run(const Search& search, const Tensor& best, const Tensor& scores) {
    const u64 queries = search.queries.rows();
    if (has_maxima_) {
      launch_search(
          device_, op_kernels(), "search_maxima",
          {ceil_div(queries, kSearchedQueries) * ceil_div(blocks_, kSearchedBlocks), kGroupSize},
          search, static_cast<u32>(device_.options().precision), word(blocks_), maxima_);
      select(search, SearchKeys::of_blocks, blocks_);
      std::swap(chosen_, runs_);
    }
    select(search, has_maxima_ ? SearchKeys::of_chosen_blocks : SearchKeys::of_all_items,
           rescored_);
    launch(device_, op_kernels(), "search_results", grid_of_items(best.size()),
           {runs_, word(stride_), word(queries), word(std::min(k_, rescored_)), word(k_),
            search.candidates ? 1U : 0U, search.candidates, best, scores});
  }

 private:
  static u32 word(u64 value) { return static_cast<u32>(value); }

  /// Leaves the first k of each query's keys in `runs_`, in order.
  void select(const Search& search, SearchKeys source, u64 length) {
    const u64 queries = search.queries.rows();
    u64 run_size = std::min(k_, kSortedKeys);
    launch_search(device_, op_kernels(), "search_sort",
                  {queries * ceil_div(length, kSortedKeys), kGroupSize}, search,
                  static_cast<u32>(source), maxima_, chosen_, word(length), word(run_size), runs_,
                  word(stride_));
    for (length = keys_left(length, kSortedKeys, run_size); length > run_size;) {
      const u32 ways = merge_ways(ceil_div(length, run_size));
      const u64 kept = std::min(k_, run_size * ways);
      launch(device_, op_kernels(), "search_merge", grid_of_items(queries * length),
             {runs_, spare_, word(stride_), word(queries), word(length), word(run_size), ways,
              word(kept)});
      std::swap(runs_, spare_);
      length = keys_left(length, run_size * ways, kept);
      run_size = kept;
    }
  }

  Device& device_;
  u64 k_;
  u64 blocks_;
  bool has_maxima_;
  u64 rescored_;  ///< The items that get a key, for each query.
  u64 stride_;    ///< Of the lists, in keys.
  u64 at_once_ = 1;
  Tensor chosen_, runs_, spare_;
  Tensor maxima_;
};

}  // namespace

void search_by_blocks(Device& device, const Search& search, const Tensor& best,
                      const Tensor& scores) {
  const u64 queries = search.queries.rows();
  const u64 k = best.columns();
  BlockSearch blocks(device, search, k);
  for (u64 first = 0; first < queries; first += blocks.queries_at_once()) {
    const u64 count = std::min(blocks.queries_at_once(), queries - first);
    Search part = search;
    part.queries = search.queries.slice_rows(first, count);
    if (search.skip_starts) part.skip_starts = search.skip_starts.view(first, 1, count + 1);
    blocks.run(part, best.view(first * k, count, k), scores.view(first * k, count, k));
  }
}

}  // namespace weft
