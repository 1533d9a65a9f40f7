#pragma once

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "weft/runtime/backend.h"
#include "weft/runtime/memory_ledger.h"
#include "weft/support/fail.h"

namespace weft {

/// Each plugin defines this.
Backend& plugin_backend();

/// An environment variable's value; empty if it is not set.
inline std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The most bytes that WEFT_DEVICE_MEMORY lets a device hand out.
inline u64 device_memory_limit() {
  const std::string_view text = setting("WEFT_DEVICE_MEMORY");
  if (text.empty()) return MemoryLedger::kNoLimit;
  u64 bytes = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, bytes);
  require(parsed.ec == std::errc() && parsed.ptr == end && bytes > 0,
          "WEFT_DEVICE_MEMORY is '{}': give a number of bytes, such as 4000000000", text);
  return bytes;
}

/// Whose matrix product WEFT_GEMM asks for.
enum class GemmChoice { automatic, library, portable };

inline GemmChoice gemm_choice() {
  const std::string_view choice = setting("WEFT_GEMM");
  if (choice == "library") return GemmChoice::library;
  if (choice == "portable") return GemmChoice::portable;
  require(choice.empty() || choice == "auto", "WEFT_GEMM is '{}': choose auto, library or portable",
          choice);
  return GemmChoice::automatic;
}

}  // namespace weft
