#pragma once

#include "weft/backends/opencl/api.h"
#include "weft/runtime/device.h"

namespace weft::opencl {

/// Matrix products by CLBlast, on one device's queue.
class Blas {
 public:
  Blas(Device& device, cl_command_queue queue) : device_(device), queue_(queue) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  /// False where the product is past CLBlast's 32-bit indices or the device's largest buffer.
  bool gemm(const Gemm& problem);

  /// "CLBlast 1.5.3".
  static std::string version();
  /// Why CLBlast must not be used on the device, or nothing.
  static std::string flaw_on(cl_device_id device);

 private:
  Device& device_;
  cl_command_queue queue_;
  std::shared_ptr<Buffer> scratch_;
  bool used_ = false;
};

}  // namespace weft::opencl
