#pragma once

#include <span>

#include "weft/ops/elementwise/elementwise.h"

// How a table's rows are stored in each element type, and the way between them and floats.
//
//   fp16  IEEE half precision. What is written from the host goes to the nearest, ties to even.
//         An update adds the top 13 bits of an element's key below the last bit that is kept, and
//         cuts, so the result is right on average however small the step.
//   int8  Integers from -127 to 127, and a scale for each row: its largest magnitude over 127.
namespace weft {

constexpr float kLargestFp16 = 65504;
/// Below this, fp16's values lie as far apart as just above it, so rounding adds it and takes it
/// off.
constexpr float kLeastNormalFp16 = 0x1p-14F;

/// An element's key is its row's, plus its column times this.
constexpr u32 kRoundingGap = 0x9e3779b9U;

constexpr u32 table_key(u32 step, u32 table) { return mix32(mix32(step) + table); }
constexpr u32 row_key(u32 of_table, u32 row) { return mix32(of_table + row); }
constexpr u32 rounding_key(u32 step, u32 table, u32 row) {
  return row_key(table_key(step, table), row);
}

/// A buffer of averages counts as one row of a table of its own.
constexpr u32 average_key(u32 step) { return rounding_key(step, ~0U, 0); }

/// What a row takes beside its elements.
constexpr u64 scale_bytes(ElementType type) {
  return type == ElementType::int8 ? sizeof(float) : 0;
}

/// Between floats and as many elements in host memory, with no scales. `encode` returns false if a
/// value is out of the type's range.
void decode(ElementType type, const void* elements, std::span<float> values);
[[nodiscard]] bool encode(ElementType type, std::span<const float> values, void* elements);

/// The same for contiguous `rows` on a device, from element `first` on. `scales` has one for each
/// row, or is absent. With scales, only whole rows can be written.
void read_rows(Device& device, const Tensor& rows, const Tensor& scales, u64 first,
               std::span<float> values);
[[nodiscard]] bool write_rows(Device& device, const Tensor& rows, const Tensor& scales, u64 first,
                              std::span<const float> values);

/// Throws for a table that was given a value out of its type's range.
[[noreturn]] void refuse_range(std::string_view table, ElementType type);

}  // namespace weft
