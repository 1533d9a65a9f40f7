#pragma once

#include <chrono>
#include <string_view>

#include "weft/runtime/device.h"

namespace weft {

inline double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

enum class Activity { compute, input, transfer, communication, waiting };

/// One timed op. `name` has static lifetime.
struct ProfileEvent {
  std::string_view name;
  Activity activity = Activity::compute;
  double flops = 0;
  double bytes = 0;
  double start = 0;          ///< On the clock of now_seconds().
  double seconds = 0;        ///< Until the device had finished.
  double queue_seconds = 0;  ///< Until the host had queued the work.
};

/// Receives each op of the device it is set on. The device then waits after every op, and steps
/// run op by op instead of as recordings.
class Profiler {
 public:
  virtual ~Profiler() = default;
  virtual void add(const ProfileEvent& event) = 0;
};

/// Runs `work`, timing it if the device has a profiler. Calls must not nest.
template <class Work>
void profiled(Device& device, ProfileEvent event, const Work& work) {
  if (device.profiler() == nullptr) return work();
  device.synchronize();
  event.start = now_seconds();
  work();
  event.queue_seconds = now_seconds() - event.start;
  device.synchronize();
  event.seconds = now_seconds() - event.start;
  device.profiler()->add(event);
}

}  // namespace weft
