#pragma once

#include <array>
#include <map>

#include "weft/runtime/device.h"

namespace weft::opencl {

/// Which of CLBlast and the portable kernel is faster on one device, for each class of shapes.
/// Verdicts are kept on disk, so that later runs measure nothing and give the same bits.
class GemmVerdicts {
 public:
  /// Keeps `info.gemm` saying which has run.
  explicit GemmVerdicts(DeviceInfo& info) : info_(info) {}

  bool library_wins(const Gemm& problem, FunctionRef<bool()> measure);

 private:
  /// The transposes, and the number of bits in each dimension.
  using ShapeClass = std::array<u64, 5>;

  bool recall_or(const ShapeClass& shape, FunctionRef<bool()> measure) const;
  void describe();

  DeviceInfo& info_;
  std::map<ShapeClass, bool> verdicts_;
};

}  // namespace weft::opencl
