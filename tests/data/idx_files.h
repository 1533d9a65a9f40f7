#pragma once

#include <string>
#include <vector>

#include "weft/runtime/base.h"

namespace weft::test {

inline std::string idx_bytes(const std::vector<u32>& sizes, const std::string& elements) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const u32 size : sizes) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + elements;
}

}  // namespace weft::test
