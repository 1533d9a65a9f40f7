#pragma once

#include <string>

#include "weft/runtime/base.h"

namespace weft::bench {

/// One piece of work to time. A zero or an empty string takes the workload's own value.
struct Case {
  std::string workload = "wide";
  std::string mode;  ///< "train", "predict" or, for tables alone, "update". Empty for an op.
  u64 batch_size = 0;
  u64 embedding_size = 0;
  std::string ids;  ///< "zipf" or "uniform".
  double table_scale = 0;
  u64 samples = 0;  ///< In the data set, which makes an epoch.
  u64 seed = 0;
  std::string shape;  ///< Of an op: "1024x256x400:NT" for a product, or a size in MiB for a copy.
  std::string precision = "fp32";
  u64 threads = 0;
  u64 ranks = 0;  ///< These three are set where training is spread over MPI.
  std::string strategy;
  u64 servers = 0;
  std::string table_precision;  ///< "fp16" or, to predict, "int8". Empty for fp32.

  bool operator==(const Case&) const = default;
};

struct Timing {
  u64 runs = 5;
  double seconds = 0.5;  ///< About how long a run takes,
  u64 steps = 0;         ///< unless this fixes its steps.
};

/// Calls visit(name, member) for each field, under the name that files and flags give it.
template <class SomeCase, class Visit>
void visit_case(SomeCase& spec, const Visit& visit) {
  visit("workload", spec.workload);
  visit("mode", spec.mode);
  visit("batch_size", spec.batch_size);
  visit("embedding_size", spec.embedding_size);
  visit("ids", spec.ids);
  visit("table_scale", spec.table_scale);
  visit("samples", spec.samples);
  visit("seed", spec.seed);
  visit("shape", spec.shape);
  visit("precision", spec.precision);
  visit("table_precision", spec.table_precision);
  visit("threads", spec.threads);
  visit("ranks", spec.ranks);
  visit("strategy", spec.strategy);
  visit("servers", spec.servers);
}

}  // namespace weft::bench
