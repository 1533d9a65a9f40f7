#pragma once

#include <vector>

#include "weft/ops/embedding/host_view.h"

namespace weft::cpu {

/// The first layer once for each distinct id, on the host: what it keeps between its two passes.
struct Projection {
  Projection(const EmbeddingSetup& setup, const HostView& view);

  void forward(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
               const Tensor& output);
  void backward(const Tensor& output_gradient, const Tensor& weights, const Tensor& weight_gradient,
                const ResultSink* sink);
  bool is_cheaper() const;
  /// Those of `fields`, in the batch at hand.
  u64 ids() const;

  /// Where one table's slots lie in `rows` and `products`, packed for the batch at hand.
  struct Place {
    float* rows = nullptr;
    u64 first_slot = 0;
    u64 first_run = 0;
    u64 run_count = 0;
    float* partials = nullptr;
  };

  const EmbeddingSetup& setup;
  const HostView& view;
  const u64 units;
  std::vector<HostField> fields;  ///< Those that have a table to themselves.
  u64 slots = 0;                  ///< Their tables', in the batch at hand.
  Tensor rows;                    ///< Each distinct row.
  Tensor products;  ///< Each distinct row times its weights; later, parts of the weight gradient.
  std::vector<Place> places;
  std::vector<SlotRun> runs;
};

}  // namespace weft::cpu
