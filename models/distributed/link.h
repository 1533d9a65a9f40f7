#pragma once

#include <span>

#include "weft/models/distributed/communicator.h"
#include "weft/runtime/profiler.h"

namespace weft {

struct LinkCosts {
  double communication_seconds = 0;
  double waiting_seconds = 0;
  u64 bytes_sent = 0;  ///< To other ranks. A sum counts its values once, however MPI routes them.
};

/// A job's transfers, and what they have cost this rank.
class Link {
 public:
  explicit Link(Communicator& job) : job_(job) {}

  Communicator& job() const { return job_; }
  const LinkCosts& costs() const { return costs_; }

  /// In lockstep nothing overlaps and all ranks meet before each exchange. That is slower, but
  /// tells waiting for a rank from talking to it.
  void set_lockstep(bool lockstep) { lockstep_ = lockstep; }
  bool lockstep() const { return lockstep_; }
  void begin_exchange() {
    if (lockstep_) timed(costs_.waiting_seconds, [&] { any_rank(job_, false); });
  }

  template <class Element>
  void send(u32 to, std::span<Element> elements) {
    if (to != job_.rank()) costs_.bytes_sent += elements.size_bytes();
    talk([&] { job_.start_send(to, std::as_bytes(elements)); });
  }

  template <class Element>
  void receive(u32 from, std::span<Element> room) {
    talk([&] { job_.start_receive(from, std::as_writable_bytes(room)); });
  }

  void sum(std::span<const float> values, std::span<float> sums) {
    if (job_.size() > 1) costs_.bytes_sent += values.size_bytes();
    talk([&] { job_.start_sum(values, sums); });
  }

  void progress() {
    talk([&] { job_.progress(); });
  }
  void finish() {
    talk([&] { wait_for_transfers(job_); });
  }

 private:
  static void timed(double& seconds, FunctionRef<void()> work) {
    const double start = now_seconds();
    work();
    seconds += now_seconds() - start;
  }
  void talk(FunctionRef<void()> work) { timed(costs_.communication_seconds, work); }

  Communicator& job_;
  LinkCosts costs_;
  bool lockstep_ = false;
};

}  // namespace weft
