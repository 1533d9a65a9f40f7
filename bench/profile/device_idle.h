#pragma once

#include <string>
#include "weft/bench/workloads/subject.h"

// Whether a step is host-bound or device-bound.
namespace weft::bench {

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
