#pragma once

#include "weft/bench/workloads/workloads.h"

namespace weft::test {

/// What `weft train` makes of the adult census file with `--hidden 128,64`: eight id columns, two
/// crosses, and six numbers, of which five have tables too, beside the 28 of target and count
/// encoding.
inline bench::Workload default_model() {
  return {
      .name = "default",
      .architecture = {.embedding_sizes = {2, 16, 16, 2, 16, 16, 16, 16, 16, 2, 2, 2, 16, 16, 16},
                       .hidden = {128, 64},
                       .number_pieces = 4,
                       .dropout = 0.1F},
      .settings = {.learner = {.optimizer = {.dense = {{OptimizerKind::adam}},
                                             .tables = {{OptimizerKind::adam}}},
                               .id_dropout = 1},
                   .average_epochs = 2},
      .recipe = {.table_rows = {71, 10, 17, 19, 8, 16, 7, 6, 3, 60, 41, 75, 43, 113, 1793},
                 .numbers = 34}};
}

}  // namespace weft::test
