#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weft/data/load.h"
#include "weft/models/options.h"
#include "weft/models/training/earlier_model.h"
#include "weft/models/vector_files.h"

namespace weft {

/// What a run's networks start from: random weights, an output bias that already predicts the base
/// rate, and any vectors named by --init-embeddings. Or else an earlier model's weights.
class FirstWeights {
 public:
  /// Reads the vectors, and adds their sizes to `options.embedding_size`. `earlier` and `note`
  /// may be empty.
  FirstWeights(const TrainingData& data, TrainOptions& options, const EarlierModel* earlier,
               const std::function<void(const std::string&)>& note);

  Weights make(Device& device, const Network& network, u64 seed, u64 member) const;
  /// Gives a new trainer the optimiser's state that goes with them.
  void prime(Device& device, const Network& network, const TrainOptions& options,
             const Trainer& trainer) const;

 private:
  struct GivenTable {
    u32 table;
    u64 width;
    std::vector<u64> rows;
    std::vector<float> values;
  };

  void write_given(Device& device, const Tables& tables, const RowSharing* sharing,
                   const GivenTable& given) const;

  Schema schema_;
  const EarlierModel* earlier_;
  std::vector<float> output_bias_;
  std::vector<GivenTable> given_;
};

}  // namespace weft
