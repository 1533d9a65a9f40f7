#pragma once

#include "weft/ops/ranking/top_k.h"

namespace weft {

/// The arguments that every kernel of the search begins with, and then `more`.
template <class... More>
void launch_search(Device& device, const Module& module, std::string_view kernel, Grid grid,
                   const Search& search, const More&... more) {
  const auto word = [](u64 value) { return static_cast<u32>(value); };
  launch(device, module, kernel, grid,
         {search.queries, search.items, search.scales, search.candidates, search.skip_starts,
          search.skipped, search.biases, word(search.queries.rows()), word(search.count()),
          word(search.queries.columns()), static_cast<u32>(search.items.type()),
          search.candidates ? 1U : 0U, search.skip_starts ? 1U : 0U, search.biases ? 1U : 0U,
          more...});
}

/// top_k in a GPU's forms, once its shapes are checked.
void search_by_blocks(Device& device, const Search& search, const Tensor& best,
                      const Tensor& scores);

}  // namespace weft
