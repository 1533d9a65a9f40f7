#pragma once

#include <string>
#include "weft/bench/workloads/subject.h"

// Whether a step is host-bound or device-bound.
namespace weft::bench {

/// What a device's queue was given during the timed runs.
class QueueTotals {
 public:
  void add(const DeviceStatus& before, const DeviceStatus& after);
  /// Needs the result's runs.
  void report(Result& result) const;

 private:
  DeviceStatus sum_;
};

/// Finds how long the device is idle for want of work, in a result that has been timed on a queue.
///
/// A kernel that only spins holds the queue while the host queues some steps. They then run back to
/// back, so their time less the kernel's is the device's own. Where the host must wait for an
/// answer or for room, gaps remain in that time, so the idle share is a lower bound.
void measure_device_idle(Subject& subject, Device& device, Result& result);

/// Times a workload's training briefly and without verifying it, for the figures above.
Result measure_queue(Device& device, Workload workload);

/// Those figures in a sentence or two; empty where the device has no queue.
std::string queue_text(const Result& result);

}  // namespace weft::bench
