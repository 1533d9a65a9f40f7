#pragma once

#include "weft/runtime/base.h"

namespace weft {

/// SplitMix64's output function: a bijection that scatters neighbouring values.
constexpr u64 mix64(u64 value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
  value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
  return value ^ (value >> 31);
}

/// A counter-based generator: a draw depends on the key and its index alone, so threads, devices
/// and resumed runs agree without sharing state.
class Random {
 public:
  constexpr explicit Random(u64 seed) : key_(mix64(seed + kGoldenGap)) {}

  /// An independent generator for one purpose.
  constexpr Random stream(u64 index) const { return Random(bits(index)); }

  constexpr u64 bits(u64 index) const { return mix64(key_ + (index + 1) * kGoldenGap); }

  /// In [0, 1).
  constexpr float uniform(u64 index) const {
    return static_cast<float>(static_cast<std::int32_t>(bits(index) >> 40)) * 0x1p-24F;
  }

  /// In [-limit, limit).
  constexpr float symmetric(u64 index, float limit) const {
    return (2 * uniform(index) - 1) * limit;
  }

 private:
  static constexpr u64 kGoldenGap = 0x9e3779b97f4a7c15ULL;
  u64 key_;
};

}  // namespace weft
