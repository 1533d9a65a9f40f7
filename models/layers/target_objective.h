#pragma once

#include <memory>
#include <span>

#include "weft/data/target.h"
#include "weft/models/layers/objective.h"
#include "weft/ops/loss/loss_heads.h"

namespace weft {

/// A head for each target: the loss that trains its outputs, and the predictions that they stand
/// for. Cheap to copy. A Scorer measures those predictions.
class TargetObjective final : public Objective {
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

  explicit TargetObjective(const std::vector<Target>& targets);

  /// The network's own, unless that is plain or absent: then the one of the task and the scale
  /// that the network's user names.
  static TargetObjective of(const Network& network, Task task, double target_scale = 1);

  const std::vector<Head>& heads() const { return state_->heads; }
  /// See is_plain().
  bool is_plain() const { return state_->is_plain; }
  u64 outputs() const { return heads().back().first_output + heads().back().outputs; }
  u64 prediction_width() const {
    return heads().back().first_prediction + heads().back().predictions;
  }

  void queue_loss(std::span<Workspace* const> towers, const Tensor& history) const override;
  u64 loss_sums(const Workspace& space, u64 samples) const override;
  /// That of several targets stays standardised.
  double loss_in_target_units(double mean) const override;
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

  explicit TargetObjective(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Of a network that set_targets() has been called on.
inline const TargetObjective& target_objective(const Network& network) {
  return dynamic_cast<const TargetObjective&>(*network.objective());
}

/// The targets and weights of some rows.
Dataset labels_of(const Dataset& data, u64 first, u64 count);

}  // namespace weft
