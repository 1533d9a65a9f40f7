#pragma once

#include <deque>
#include <span>

#include "weft/models/distributed/communicator.h"
#include "weft/runtime/transfers.h"

namespace weft {

struct LinkCosts {
  double communication_seconds = 0;
  double waiting_seconds = 0;
  u64 bytes_sent = 0;  ///< To other ranks. Replayed steps add nothing.
};

/// A rank's transfers of tensors, and what they have cost. They go from card to card if it has
/// Collectives, and otherwise through the host.
class Link {
 public:
  /// A tensor lies on `device`, or in host memory if the link is not direct.
  Link(Communicator& job, Device& device) : job_(job), device_(device) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { job_.while_waiting = nullptr; }

  Communicator& job() const { return job_; }
  const LinkCosts& costs() const { return costs_; }

  /// All ranks give one, or all give null.
  void use(std::shared_ptr<Collectives> collectives);
  bool is_direct() const { return collectives_ != nullptr; }
  /// Whether steps that transfer may be recorded.
  bool records() const { return is_direct() && !lockstep_; }
  /// In lockstep nothing overlaps and all ranks meet before each exchange. That is slower, but
  /// tells waiting for a rank from talking to it.
  void set_lockstep(bool lockstep) { lockstep_ = lockstep; }

  // An exchange. A send meets the peer's next receive from this rank, which has the same size.
  void send(u32 to, const Tensor& words);
  void receive(u32 from, const Tensor& words);
  /// Starts those that were listed since the last call. Every rank calls it as often.
  void start();
  /// Moves transfers through the host along.
  void progress();
  /// Later work on the device sees what all started transfers bring.
  void finish();
  /// After an error: lets the transfers that were started end before their memory is released.
  void abandon() noexcept;

 private:
  /// A tensor of the device on its way through the host.
  struct Staged {
    std::vector<std::byte> bytes;
    Tensor target;
  };

  void copy_to_self();
  void start_through_host();
  std::span<std::byte> host_bytes(const Tensor& words, bool is_target);

  Communicator& job_;
  Device& device_;
  std::shared_ptr<Collectives> collectives_;
  std::vector<PeerTransfer> sends_;
  std::vector<PeerTransfer> receives_;
  std::deque<Staged> staged_;
  u64 staged_in_use_ = 0;
  LinkCosts costs_;
  bool lockstep_ = false;
};

}  // namespace weft
