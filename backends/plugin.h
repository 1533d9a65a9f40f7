#pragma once

#include <cstdlib>

#include "weft/runtime/backend.h"
#include "weft/support/fail.h"

namespace weft {

/// Each plugin defines this.
Backend& plugin_backend();

/// Whose matrix product WEFT_GEMM asks for.
enum class GemmChoice { automatic, library, portable };

inline GemmChoice gemm_choice() {
  const char* variable = std::getenv("WEFT_GEMM");
  const std::string_view choice = variable != nullptr ? variable : "";
  if (choice == "library") return GemmChoice::library;
  if (choice == "portable") return GemmChoice::portable;
  require(choice.empty() || choice == "auto", "WEFT_GEMM is '{}': choose auto, library or portable",
          choice);
  return GemmChoice::automatic;
}

}  // namespace weft
