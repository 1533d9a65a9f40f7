#pragma once

#include <string>
#include <string_view>

namespace weft::opencl {

/// OpenCL 1.2 cannot pass a pointer into the middle of a buffer. This turns each pointer parameter
/// of each kernel into two, a buffer and an offset in 4-byte elements, and declares the pointer at
/// the top of the body. Lines keep their numbers.
std::string split_pointer_parameters(std::string_view source);

}  // namespace weft::opencl
