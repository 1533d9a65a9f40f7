#pragma once

#include "weft/backends/gpu/session.h"

namespace weft::gpu {

/// Matrix products by the vendor's libraries, for one device. Its card must be current.
class Products {
 public:
  Products(Device& device, std::shared_ptr<Session> session, const Card& card);

  /// Later products go to this stream.
  void bind(Stream stream);

  /// Returns false, with nothing queued, where the libraries cannot. `bias` may be absent.
  bool multiply(const Gemm& problem, const Tensor& bias, bool relu);

  /// A library loads a kernel when it first meets a shape and an alignment, which a capture does
  /// not allow. While rehearsing, products run with their results sent to a scratch buffer.
  void set_rehearsing(bool rehearsing);

 private:
  void* rehearsal_room(const Tensor& result);

  Device& device_;
  std::shared_ptr<Session> session_;
  OwnedMemory workspace_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Epilogues> epilogues_;
  Stream stream_ = nullptr;
  bool rehearsing_ = false;
  std::shared_ptr<Buffer> rehearsal_result_;
};

}  // namespace weft::gpu
