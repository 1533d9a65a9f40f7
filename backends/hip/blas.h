#pragma once

#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {

/// Sets has_blas and has_epilogues, and says so in the card's info. Defined by with_hipblas.cpp or
/// without_hipblas.cpp.
void describe_blas(Card& card);

}  // namespace weft::gpu
