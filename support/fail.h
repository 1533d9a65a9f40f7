#pragma once

#include <fmt/core.h>

#include <string>

#include "weft/runtime/error.h"

namespace weft {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws invalid_argument unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::invalid_argument, format, std::forward<Args>(args)...);
}

/// A product of sizes, or an error where it would wrap.
inline u64 checked_product(u64 a, u64 b) {
  u64 product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::out_of_memory, "a size of {} x {} does not fit in 64 bits", a, b);
  }
  return product;
}

/// "1.5 GiB", for messages.
inline std::string format_bytes(u64 bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; value >= 1024; value /= 1024) ++unit;
  return fmt::format("{:.1f} {}iB", value, *unit);
}

}  // namespace weft
