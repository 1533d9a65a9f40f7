#include "weft/ops/ranking/top_k.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"
#include "weft/ops/ranking/search_by_blocks.h"
#include "weft/ops/ranking/top_k_cpu.h"

namespace weft {
namespace {

void search_with_heaps(Device& device, const Search& search, const Tensor& best,
                       const Tensor& scores) {
  const u64 count = search.count();
  constexpr u32 kQueriesInGroup = 64;  // As in top_k.kernel.
  constexpr u64 kGroupsForUnit = 8;
  constexpr u64 kLeastSlice = 256;
  const u64 queries = search.queries.rows();
  const u64 k = best.columns();
  const u64 blocks = ceil_div(queries, kQueriesInGroup);
  // Few queries fill the device only if they share out the items.
  const u64 slices = std::clamp<u64>(kGroupsForUnit * device.info().compute_units / blocks, 1,
                                     std::max<u64>(count / std::max(kLeastSlice, 8 * k), 1));
  const Tensor heap_items = slices > 1 ? make_tensor(device, slices * queries, k) : best;
  const Tensor heap_scores = slices > 1 ? make_tensor(device, slices * queries, k) : scores;
  const auto word = [](u64 value) { return static_cast<u32>(value); };
  launch_search(device, op_kernels(), "search_slices", {blocks * slices, kQueriesInGroup}, search,
                word(k), word(blocks), word(ceil_div(count, slices)), heap_items, heap_scores);
  launch(device, op_kernels(), "merge_slices", grid_of_items(queries),
         {word(queries), word(k), word(slices), heap_items, heap_scores, best, scores});
}

}  // namespace

void top_k(Device& device, const Search& search, const Tensor& best, const Tensor& scores) {
  constexpr std::string_view op = "top_k";
  const u64 queries = search.queries.rows();
  const u64 width = search.queries.columns();
  require_contiguous(op, "the matrix of queries", search.queries);
  require(search.items && search.items.contiguous() && search.items.columns() == width && width > 0,
          "{}: the items are {}, and must be contiguous and as wide as the {} queries", op,
          search.items.shape(), search.queries.shape());
  require(std::max({queries, width, search.items.rows(), best.columns()}) < kMaxDimension,
          "{}: a dimension is 2^31 or more", op);
  if (search.items.type() == ElementType::int8)
    require_size(op, "the column of scales", search.scales, search.items.rows());
  if (search.biases) require_size(op, "the list of biases", search.biases, search.items.rows());
  if (search.candidates) require_contiguous(op, "the list of candidates", search.candidates);
  if (search.skip_starts) require_size(op, "the skips' starts", search.skip_starts, queries + 1);
  require_size(op, "the matrix of best items", best, queries * best.columns());
  require_size(op, "the matrix of scores", scores, best.size());
  if (best.size() == 0) return;
  const u64 count = search.count();
  profiled(device, op_event("top k", 2 * queries * count * width, (queries + count) * width), [&] {
    if (device.host()) return cpu::top_k(device.threads(), search, best, scores);
    if (device.info().takes_gpu_forms()) return search_by_blocks(device, search, best, scores);
    search_with_heaps(device, search, best, scores);
  });
}

}  // namespace weft
