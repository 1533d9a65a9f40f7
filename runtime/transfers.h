#pragma once

#include <memory>
#include <span>
#include <string>

#include "weft/runtime/device.h"

// Copies that do not hold a device's queue up.
namespace weft {

/// Whether a tensor lies in host memory, which the device's kernels do not reach.
inline bool lies_beside(const Device& device, const Tensor& tensor) {
  return tensor.buffer().host_data() != nullptr && device.info().backend != "cpu";
}

/// One copy to the host at a time. The device must outlive it.
class Download {
 public:
  virtual ~Download() = default;

  /// Copies a contiguous tensor, as the work queued so far leaves it. Nothing may write to it until
  /// finish() has returned.
  virtual void start(const Tensor& source) = 0;
  /// Waits for the copy. Its words stay valid until the next start().
  virtual const u32* finish() = 0;
};

/// Contiguous words that go to another rank, or come from it.
struct PeerTransfer {
  u32 peer = 0;
  Tensor words;
};

/// Transfers between the cards of a group, by the vendor's library. They are work on the queue, and
/// can be recorded if all ranks record alike. The device must outlive it.
class Collectives {
 public:
  virtual ~Collectives() = default;

  /// Starts after the work queued so far. A send meets the peer's next receive from this rank,
  /// which has the same size.
  virtual void start(std::span<const PeerTransfer> sends,
                     std::span<const PeerTransfer> receives) = 0;
  /// Has later work wait for all that were started.
  virtual void finish() = 0;

  /// Throws if the card or its links have failed. It waits for nothing.
  virtual void check() = 0;
  /// Ends the transfers that wait for a rank that has failed. Any thread may call it, but not one
  /// that holds a recording of them, since it returns only once those are gone.
  virtual void abort() = 0;
};

class Transfers {
 public:
  virtual ~Transfers() = default;

  virtual std::unique_ptr<Download> make_download(u64 most_bytes) = 0;

  /// The library behind Collectives, and its version. Throws `unavailable` if there is none.
  virtual std::string collectives_library() { refuse(); }
  /// One rank makes it, and all join with it.
  virtual std::string new_group_id() { refuse(); }
  /// Waits for all ranks, each of which has a thread and a card of its own.
  virtual std::shared_ptr<Collectives> join(const std::string& /*group_id*/, u32 /*rank*/,
                                            u32 /*ranks*/) {
    refuse();
  }

 private:
  [[noreturn]] static void refuse() {
    throw Error(ErrorCode::unavailable, "this backend has no transfers between devices");
  }
};

}  // namespace weft
