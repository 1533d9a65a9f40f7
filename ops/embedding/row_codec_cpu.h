#pragma once

#include <span>

#include "weft/runtime/device.h"

namespace weft::cpu {

void decode_fp16(const void* elements, std::span<float> values);
bool encode_fp16(std::span<const float> values, void* elements);
/// See move_average.
void move_fp16_average(Threads& threads, const Tensor& weights, const Tensor& average, float share,
                       u32 step);

}  // namespace weft::cpu
