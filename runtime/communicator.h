#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "weft/runtime/base.h"

namespace weft {

struct Message {
  u32 from = 0;
  std::string bytes;
};

/// The processes or threads of one job, its ranks. One thread at a time may use it.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual u32 rank() const = 0;
  virtual u32 size() const = 0;
  /// The library and its version.
  virtual std::string library() const = 0;

  // Messages of any length. Those from one rank arrive in order.
  /// May wait until the message is received.
  virtual void send_message(u32 to, std::string_view bytes) = 0;
  /// A message that has arrived from `from`, or from any rank.
  virtual std::optional<Message> poll_message(std::optional<u32> from = {}) = 0;

  // Transfers, which never meet messages. Their memory must stay untouched until they are done.
  virtual void start_send(u32 to, std::span<const std::byte> bytes) = 0;
  /// Takes the next send from that rank, which may be shorter than `room`.
  virtual void start_receive(u32 from, std::span<std::byte> room) = 0;
  /// Every rank starts the same sums in the same order, and gets the same bits.
  virtual void start_sum(std::span<const float> values, std::span<float> sums) = 0;
  /// Moves the started transfers along, and tells whether all are done.
  virtual bool progress() = 0;

  /// The first `count` ranks as a job of their own, or null on the others. Every rank calls it.
  virtual std::unique_ptr<Communicator> first_ranks(u32 count) = 0;

  /// Leaves the job, once all ranks do. A process that ends without this ends the others too.
  virtual void finish() = 0;

  /// Has `stop` called, on a thread of its own, if a rank fails and this process lives on.
  virtual void on_failure(const std::function<void()>& /*stop*/) {}
  /// If set, it is called now and then in a long wait for other ranks, and may throw.
  std::function<void()> while_waiting;
};

}  // namespace weft

/// What the MPI plugin exports beside weft_plugin_version. It joins the job on the first call.
extern "C" WEFT_API weft::Communicator* weft_plugin_communicator();
