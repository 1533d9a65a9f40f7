#include "weft/models/selftest/queued_run.h"

#include <algorithm>

namespace weft {

QueuedRun::QueuedRun(Device& device, const Network& network, const Dataset& data,
                     const LearnerSettings& settings, u64 steps, const QueuedRunOptions& options) {
  const Weights live(device, network);
  const Weights average = options.averages ? Weights(device, network) : Weights();
  live.initialize(device, network, settings.seed);
  const auto queue = make_lone_queue(device, network, live, average, data, settings, options.forms);
  const u64 steps_in_epoch = ceil_div(data.rows, settings.batch_size);
  for (u64 step = 0; step < steps; ++step) {
    const u64 first = step % steps_in_epoch * settings.batch_size;
    queue->step(
        {step, step / steps_in_epoch, first, std::min(settings.batch_size, data.rows - first)}, 1);
    if (options.averages && step % 3 == 0) queue->update_average(step == 0 ? 1 : 0.25F, step + 1);
    if (step + 1 < steps && queue->pending_steps() < std::min(options.steps_between_waits,
                                                              queue->most_pending_steps())) {
      continue;
    }
    for (const StepLoss& loss : queue->take_losses()) losses.push_back(loss.mean());
  }
  for (const Weights* set : {&live, &average}) {
    for (const NamedMatrix& matrix : set->matrices(network)) {
      weights.resize(weights.size() + matrix.held_elements());
      matrix.read(device, 0, std::span(weights).last(matrix.held_elements()));
    }
  }
}

}  // namespace weft
