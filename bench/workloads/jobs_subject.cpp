// `weft bench --jobs`: many networks at once on one device, as a sweep runs its trials.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "weft/bench/workloads/subject.h"
#include "weft/runtime/device_shares.h"

namespace weft::bench {
namespace {

/// Each network has a thread and a share of the device.
class SideBySide final : public Subject {
 public:
  SideBySide(Device& device, const Workload& workload, const Case& spec)
      : device_(device),
        workload_(workload),
        spec_(spec),
        shares_(device, static_cast<u32>(spec.jobs)) {
    spec_.jobs = 0;
    for (u32 job = 0; job < shares_.size(); ++job)
      subjects_.push_back(make_subject(*shares_.device(job), workload, spec_));
  }

  /// Holds one network to the reference, and the losses of those that run together to a lone one's.
  void verify(Check& check) override {
    constexpr u64 kComparedSteps = 3;
    make_subject(device_, workload_, spec_)->verify(check);
    const std::unique_ptr<Subject> alone = make_subject(device_, workload_, spec_);
    alone->run(kComparedSteps);
    run(kComparedSteps);
    const std::optional<double> expected = alone->loss();
    if (!expected) return;
    for (const auto& subject : subjects_) {
      check.expect("the loss of a network among others",
                   std::abs(subject->loss().value_or(NAN) - *expected), 1e-4, 0.02);
    }
  }

  u64 run(u64 steps) override {
    std::atomic<u64> samples = 0;
    shares_.run([&](u32 job) { samples += subjects_[job]->run(steps); });
    return samples;
  }

  std::optional<double> loss() const override { return subjects_.front()->loss(); }

  DeviceStatus status(const Device& device) const override {
    DeviceStatus all = device.status();
    if (shares_.size() == 1 || DeviceShares::shares_launches(device)) return all;
    for (u32 job = 0; job < shares_.size(); ++job) {
      const DeviceStatus part = shares_.device(job)->status();
      all.allocated_bytes += part.allocated_bytes;
      all.launches += part.launches;
      all.uploaded_bytes += part.uploaded_bytes;
      all.waits += part.waits;
      all.waited_seconds += part.waited_seconds / shares_.size();
    }
    return all;
  }

 private:
  Device& device_;
  const Workload& workload_;
  Case spec_;  ///< Of one network.
  DeviceShares shares_;
  std::vector<std::unique_ptr<Subject>> subjects_;
};

}  // namespace

std::unique_ptr<Subject> make_jobs_subject(Device& device, const Workload& workload,
                                           const Case& spec) {
  return std::make_unique<SideBySide>(device, workload, spec);
}

}  // namespace weft::bench
