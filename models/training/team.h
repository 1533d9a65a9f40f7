#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/models/stepper.h"
#include "weft/models/train.h"

namespace weft {

/// The processes that train one model together. Each makes the same calls in the same order.
class Team {
 public:
  virtual ~Team() = default;

  /// Whether this is the process that writes files.
  virtual bool leads() const = 0;
  /// Whether any of them says yes.
  virtual bool any(bool mine) = 0;
  /// Throws unless all give the same. `what` names it, in the plural.
  virtual void require_same(std::string_view what, const std::string& mine) = 0;
  /// Device::take_notice() of the device that this process computes on.
  virtual std::string take_notice() = 0;

  /// The weights that this process holds, as a network with no layers.
  virtual Network held_part(const Network& whole) = 0;
  /// `weights` are those of `held`.
  virtual std::unique_ptr<Stepper> make_stepper(const Network& whole, const Network& held,
                                                const Weights& weights, const Dataset& train,
                                                const Dataset& validation,
                                                const LearnerSettings& settings) = 0;
};

/// One process's part in training a model with others. `host` is the CPU, which holds its share of
/// the weights. The model goes to `options.out` alone, since no process holds all of it.
void train_in_team(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
                   Device& host, Team& team);

}  // namespace weft
