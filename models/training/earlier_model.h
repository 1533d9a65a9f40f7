#pragma once

#include "weft/models/model.h"

namespace weft {

/// The model that --from names, and what a run takes over from it.
class EarlierModel {
 public:
  explicit EarlierModel(const TrainOptions& options);

  const ModelDescription& description() const { return model_.description(); }

  /// Its columns, network and optimisers, under `given`. Throws if they ask for other columns or
  /// another network.
  TrainOptions options_under(const TrainOptions& given) const;

  /// What today's rows may add to its schema.
  LoadOptions::Growth growth_under(const TrainOptions& options) const;

  /// Writes a member's weights into those of a network on the `grown` schema. New inputs and
  /// classes start with weights of zero.
  void copy_weights(Device& device, const Schema& grown, const Network& network,
                    const Weights& weights, u64 member) const;
  /// The training rows of `data`, with any that rehearse what it knew. `grown` is the run's.
  Dataset rows_to_train_on(const TrainingData& data, const Architecture& grown,
                           Threads& threads) const;
  /// Sets Adagrad's sums from the number of each id's earlier rows, so that an id moves the less,
  /// the more is known of it. A model keeps no counts, but its ids lie in order of count.
  void prime_optimizer(Device& device, const Schema& grown, const TrainOptions& options,
                       const Network& network, const Trainer& trainer) const;

 private:
  std::vector<float> counts_of(u32 table) const;

  Model model_;
  bool resumes_older_run_;
};

}  // namespace weft
