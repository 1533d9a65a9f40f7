#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>

namespace weft::gpu {

/// "CUDA 12.8" for 12080.
inline std::string cuda_release(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

/// Why a card cannot run kernels that `toolkit` built for the `built` capabilities, or nothing.
inline std::string cuda_shortcoming(int capability, int driver, int toolkit,
                                    std::span<const int> built) {
  if (capability < built.front()) {
    return fmt::format(
        "is sm_{0}, and this build starts at sm_{1}: use opencl, or build with an older toolkit "
        "and "
        "-DWEFT_CUDA_ARCHITECTURES={0}",
        capability, built.front());
  }
  // Machine code also runs on the later cards of its major version. Any other card needs PTX.
  const auto runs = [&](int code) { return code / 10 == capability / 10 && code <= capability; };
  if (std::ranges::any_of(built, runs) || driver >= toolkit) return "";
  return fmt::format(
      "is sm_{0}, for which this build has only PTX of {1}, and a driver for {2} refuses that: "
      "update the driver, or build with -DWEFT_CUDA_ARCHITECTURES={0}",
      capability, cuda_release(toolkit), cuda_release(driver));
}

}  // namespace weft::gpu
