#pragma once

#include "weft/models/distributed/process_group.h"
#include "weft/models/distributed/thread_ranks.h"

namespace weft {

/// Opens a device's partners, and lists them after it.
inline std::vector<std::shared_ptr<Device>> with_partners(const std::shared_ptr<Device>& first) {
  std::vector<std::shared_ptr<Device>> devices{first};
  for (const auto& open : first->partners) devices.push_back(open());
  return devices;
}

/// Several devices, as the ranks of a group within this process.
class DeviceGroup {
 public:
  explicit DeviceGroup(const std::vector<std::shared_ptr<Device>>& devices)
      : ranks_(devices.size()), groups_(devices.size()) {
    ranks_.run([&](Communicator& job) {
      groups_[job.rank()] = std::make_unique<ProcessGroup>(job, devices[job.rank()]);
    });
  }
  DeviceGroup(const DeviceGroup&) = delete;
  DeviceGroup& operator=(const DeviceGroup&) = delete;

  // NCCL may wait for all of a machine's ranks to leave.
  ~DeviceGroup() {
    try {
      ranks_.run([&](Communicator& job) { groups_[job.rank()].reset(); });
    } catch (const std::exception&) {
      // No thread could be started, so they leave one by one.
    }
  }

  ProcessGroup& first() const { return *groups_.front(); }

  /// As ThreadRanks::run. A driver's error names its device.
  void run(FunctionRef<void(ProcessGroup&)> work) {
    ranks_.run([&](Communicator& job) {
      ProcessGroup& group = *groups_[job.rank()];
      try {
        work(group);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::device) throw;
        throw Error(error.code(), "on " + group.device().info().id() + ": " + error.what());
      }
    });
  }

 private:
  ThreadRanks ranks_;
  std::vector<std::unique_ptr<ProcessGroup>> groups_;
};

}  // namespace weft
