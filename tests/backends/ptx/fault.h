#pragma once

#include <stdexcept>

namespace weft::ptx {

/// What a kernel did wrong, or PTX that the interpreter does not know.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace weft::ptx
