#pragma once

#include <string>

#include "weft/runtime/base.h"

namespace weft::ptx {

/// The PTX that a driver would compile for a card of this compute capability, such as 120: the
/// newest in the fatbin that is no newer than the card.
std::string ptx_in_fatbin(const void* fatbin, u32 capability);

}  // namespace weft::ptx
