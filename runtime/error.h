#pragma once

#include <stdexcept>
#include <string>

#include "weft/runtime/base.h"

namespace weft {

enum class ErrorCode {
  invalid_argument = 1,  ///< An option, shape or call that cannot be right.
  bad_input,             ///< A file or value whose content cannot be used.
  io,                    ///< The system refused a read or a write.
  unavailable,           ///< A backend, device or feature that is not there.
  out_of_memory,
  device,  ///< A driver or vendor library failed.
  diverged,
  cancelled,
};

/// Every failure Weft reports. The message names the cause and the place.
class WEFT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace weft
