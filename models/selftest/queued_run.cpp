#include "weft/models/selftest/queued_run.h"

#include <algorithm>

#include "weft/models/distributed/device_group.h"
#include "weft/models/training/row_set.h"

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
  learner.write_back();
  for (const Weights* set : {&live, &average}) {
    for (const NamedMatrix& matrix : set->matrices(network)) {
      matrix.stream_whole(
          [&](u64 first, std::span<float> values) { matrix.read(device, first, values); },
          [&](std::span<const float> values) {
            weights.insert(weights.end(), values.begin(), values.end());
          });
    }
  }
}

QueuedRun::QueuedRun(DeviceGroup& devices, const Network& network, const Dataset& data,
                     const LearnerSettings& settings, u64 steps, const QueuedRunOptions& options) {
  devices.run([&](ProcessGroup& group) {
    QueuedRun own(group.holder(), group.held_part(network), data, settings, steps, options);
    if (group.leads()) *this = std::move(own);
  });
}

}  // namespace weft
