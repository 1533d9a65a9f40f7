#pragma once

#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// Words that the host fills and a device reads. On a device that computes in host memory they are
/// the same words, and sending costs nothing.
class WEFT_API Staging {
 public:
  Staging() = default;
  Staging(Device& device, u64 words);

  u32* words() { return mirror_.empty() ? tensor_.host_data<u32>() : mirror_.data(); }
  const u32* words() const { return mirror_.empty() ? tensor_.host_data<u32>() : mirror_.data(); }
  const Tensor& tensor() const { return replacement_ ? replacement_ : tensor_; }
  /// From now on the device reads these words, which it has written itself, and not the host's.
  void replace(Tensor words) { replacement_ = std::move(words); }

  /// Queues the copy of the first `words` words. They may be refilled at once.
  void send(Device& device, u64 words) const;

 private:
  Tensor tensor_;
  Tensor replacement_;
  std::vector<u32> mirror_;
};

}  // namespace weft
