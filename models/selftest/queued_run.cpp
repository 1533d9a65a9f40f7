#include "weft/models/selftest/queued_run.h"

#include "weft/models/training/row_set.h"

#include <algorithm>

namespace weft {

QueuedRun::QueuedRun(Device& device, const Network& network, const Dataset& data,
                     const LearnerSettings& settings, u64 steps, const QueuedRunOptions& options) {
  const Weights live(device, network);
  const Weights average = options.averages ? Weights(device, network) : Weights();
  live.initialize(device, network, settings.seed);
  Learner learner(device, network, live, average, make_row_set(network, data, {}, settings),
                  settings, options.forms);
  for (u64 step = 0; step < steps; ++step) {
    learner.step_in_order(step);
    if (options.averages && step % 3 == 0) learner.update_average(step == 0 ? 1 : 0.25F, step + 1);
    if (step + 1 < steps && learner.pending_steps() < std::min(options.steps_between_waits,
                                                               learner.most_pending_steps())) {
      continue;
    }
    for (const StepLoss& loss : learner.take_losses()) losses.push_back(loss.mean());
  }
  for (const Weights* set : {&live, &average}) {
    for (const NamedMatrix& matrix : set->matrices(network)) {
      weights.resize(weights.size() + matrix.held_elements());
      matrix.read(device, 0, std::span(weights).last(matrix.held_elements()));
    }
  }
}

}  // namespace weft
