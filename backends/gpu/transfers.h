#pragma once

#include <functional>
#include <optional>

#include "weft/backends/gpu/nccl.h"
#include "weft/backends/gpu/session.h"
#include "weft/runtime/transfers.h"

namespace weft::gpu {

/// Copies on streams of their own, which fork from the device's queue.
class GpuTransfers final : public Transfers {
 public:
  /// Where the device queues work now: its stream, that of a capture, or null in a rehearsal.
  using Queue = std::function<Stream()>;

  GpuTransfers(std::shared_ptr<Session> session, Queue queue)
      : session_(std::move(session)), queue_(std::move(queue)) {}

  std::unique_ptr<Download> make_download(u64 most_bytes) override;
  std::string collectives_library() override { return nccl().name; }
  std::string new_group_id() override;
  std::shared_ptr<Collectives> join(const std::string& group_id, u32 rank, u32 ranks) override;

 private:
  const Nccl& nccl() { return nccl_ ? *nccl_ : nccl_.emplace(collectives_handle()); }

  std::shared_ptr<Session> session_;
  Queue queue_;
  std::optional<Nccl> nccl_;
};

}  // namespace weft::gpu
