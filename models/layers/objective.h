#pragma once

#include <memory>
#include <span>

#include "weft/data/target.h"
#include "weft/models/workspace.h"
#include "weft/ops/loss/loss_heads.h"

namespace weft {

/// What a network's outputs mean: the loss that trains them, and the predictions that they stand
/// for. Cheap to copy. A Scorer measures those predictions.
class Objective {
 public:
  /// A target, and where its values start in a row of each kind.
  struct Head {
    Target target;
    u64 first_value = 0;  ///< Of Dataset::targets.
    u64 first_output = 0;
    u64 first_prediction = 0;
    u64 outputs = 0;
    u64 predictions = 0;

    template <class T>
    std::span<T> predictions_in(std::span<T> row) const {
      return row.subspan(first_prediction, predictions);
    }
    /// What turns its loss into the target's units, and a sum over quantiles into their mean.
    double loss_unit() const;
  };

  explicit Objective(const std::vector<Target>& targets);

  /// The network's own, unless that is plain or absent: then the one of the task and the scale
  /// that the network's user names.
  static Objective of(const Network& network, Task task, double target_scale = 1);

  const std::vector<Head>& heads() const { return state_->heads; }
  /// See is_plain().
  bool is_plain() const { return state_->is_plain; }
  u64 outputs() const { return heads().back().first_output + heads().back().outputs; }
  u64 prediction_width() const {
    return heads().back().first_prediction + heads().back().predictions;
  }

  /// Queues the loss of the batch's `outputs`, and leaves its gradient in the workspace.
  void queue_loss(Workspace& space, const Tensor& outputs, const Tensor& history) const;
  /// A mean of that loss, in the target's units. That of several targets stays standardised.
  double loss_in_target_units(double mean) const;
  /// The constant outputs that fit these rows, for training to start from.
  std::vector<float> first_outputs(const Dataset& rows) const;

  /// Adds `share` times the predictions that one row's outputs stand for. Those of a regression are
  /// standardised, as its targets are.
  void add_prediction(std::span<const float> outputs, double share, double* predictions) const;
  /// Both take whole rows.
  void to_target_units(std::span<double> predictions) const;
  void from_target_units(std::span<double> predictions) const;

 private:
  struct State {
    std::vector<Head> heads;
    LossHeads losses;
    bool is_plain = true;
  };

  explicit Objective(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// The targets and weights of some rows.
Dataset labels_of(const Dataset& data, u64 first, u64 count);

}  // namespace weft
