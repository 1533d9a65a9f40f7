#pragma once

#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "weft/models/trainer.h"
#include "weft/runtime/device_shares.h"

// Several networks that train at the same time, each to the bits that it would get alone.
namespace weft {

/// A network in training. What happens to it while another one leads waits here for its turn.
struct Member {
  std::unique_ptr<Trainer> trainer;
  u32 share = 0;  ///< Of the device.
  u64 last_step = ~u64{0};
  std::vector<EpochReport> epochs;  ///< Those that have ended, and are not yet reported.
  std::exception_ptr failure;

  u64 step() const { return trainer->position().step; }
  bool can_advance() const { return !failure && !trainer->done() && step() < last_step; }
};

/// How a device trains several networks at once: the CPU with a thread for each, and a card with
/// launches that they share.
class Lockstep {
 public:
  /// One at a time.
  explicit Lockstep(Device& device) : device_(&device), shares_(device, 1) {}
  /// For so many networks like this one.
  Lockstep(Device& device, const Network& network, const TrainingSet& set,
           const TrainerSettings& settings, u64 networks);

  u64 at_once() const { return at_once_; }
  /// The members that may be alive, since each that waits for its turn holds a trainer's memory.
  u64 most_started() const { return 2 * at_once_; }
  /// The share of the device that the network of this number has, and where its trainer must lie.
  u32 share_of(u64 number) const { return static_cast<u32>(number % shares_.size()); }
  Device& device_of(u64 number) const { return *shares_.device(share_of(number)); }

  /// Advances all the members until the first, which leads, ends an epoch, `must_pause` or
  /// `may_pause`, or until one of them can go no further. Those are called by one thread at a time.
  void advance(std::span<Member* const> members, FunctionRef<bool()> must_pause,
               FunctionRef<bool()> may_pause) const;

 private:
  Device* device_;
  u64 at_once_ = 1;
  DeviceShares shares_;
};

}  // namespace weft
