#pragma once

#include <string>
#include <string_view>

#include "weft/runtime/base.h"

namespace weft::bench {

/// The mode that times a whole training, up to a validation loss.
constexpr std::string_view kQualityMode = "quality";

/// The workload that stands for a user's model.
constexpr std::string_view kLikeWorkload = "like";

/// One piece of work to time. A zero or an empty string takes the workload's own value.
struct Case {
  std::string workload = "wide";
  std::string mode;  ///< "train", "predict", "quality" or, for tables, "update". Empty for an op.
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
  u64 jobs = 0;                 ///< Networks at once, if there are several.
  double sustained = 0;         ///< Seconds of unbroken load, after which it is timed again.
  double target_loss = 0;       ///< For kQualityMode.

  /// 0 where a step is an op or a whole training.
  u64 samples_in_step() const { return mode == kQualityMode ? 0 : batch_size; }
  bool operator==(const Case&) const = default;
};

struct Timing {
  u64 runs = 9;           ///< The rounds, each of one timed run.
  double seconds = 0.25;  ///< About how long a run takes,
  u64 steps = 0;          ///< unless this fixes its steps.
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
  visit("jobs", spec.jobs);
  visit("sustained", spec.sustained);
  visit("target_loss", spec.target_loss);
}

}  // namespace weft::bench
