#include "weft/ops/embedding/row_codec.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "weft/ops/embedding/row_codec_cpu.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr float kLargestInt8 = 127;

/// Divides a row by the scale that brings it into int8's range, and returns that.
float scale_down(std::span<float> row) {
  float largest = 0;
  for (const float value : row) largest = std::max(largest, std::abs(value));
  const float scale = largest / kLargestInt8;
  // Some devices flush a subnormal scale to zero, so all do.
  const bool vanishes = scale < std::numeric_limits<float>::min();
  for (float& value : row) value = vanishes ? 0 * value : value / scale;
  return vanishes ? 0 : scale;
}

}  // namespace

void decode(ElementType type, const void* elements, std::span<float> values) {
  if (type == ElementType::fp16) return cpu::decode_fp16(elements, values);
  if (type == ElementType::int8) {
    std::copy_n(static_cast<const std::int8_t*>(elements), values.size(), values.begin());
  } else {
    std::copy_n(static_cast<const float*>(elements), values.size(), values.begin());
  }
}

bool encode(ElementType type, std::span<const float> values, void* elements) {
  if (type == ElementType::fp16) return cpu::encode_fp16(values, elements);
  if (type == ElementType::fp32) {
    std::ranges::copy(values, static_cast<float*>(elements));
    return true;
  }
  auto* integer = static_cast<std::int8_t*>(elements);
  for (const float value : values) {
    if (!(std::abs(value) <= kLargestInt8 + 0.25F)) return false;
    *integer++ = static_cast<std::int8_t>(std::lrint(value));
  }
  return true;
}

void read_rows(Device& device, const Tensor& rows, const Tensor& scales, u64 first,
               std::span<float> values) {
  if (values.empty()) return;
  const Tensor run = rows.view(first, 1, values.size());
  if (rows.type() == ElementType::fp32) return download(device, run, values.data());
  std::vector<std::byte> elements(values.size() * element_bytes(rows.type()));
  download(device, run, elements.data());
  decode(rows.type(), elements.data(), values);
  if (!scales) return;
  const u64 width = rows.columns();
  const u64 first_row = first / width;
  const std::vector<float> factors = download(
      device, scales.slice_rows(first_row, ceil_div(first + values.size(), width) - first_row));
  for (u64 i = 0; i < values.size(); ++i) values[i] *= factors[(first + i) / width - first_row];
}

bool write_rows(Device& device, const Tensor& rows, const Tensor& scales, u64 first,
                std::span<const float> values) {
  const Tensor run = rows.view(first, 1, values.size());
  if (rows.type() == ElementType::fp32) {
    upload(device, run, values.data());
    return true;
  }
  std::vector<float> scaled;
  if (scales) {
    const u64 width = rows.columns();
    require(first % width == 0 && values.size() % width == 0,
            "tables: int8 rows are written whole, not {} elements from element {} of rows of {}",
            values.size(), first, width);
    scaled.assign(values.begin(), values.end());
    std::vector<float> factors(values.size() / width);
    for (u64 row = 0; row < factors.size(); ++row)
      factors[row] = scale_down(std::span(scaled).subspan(row * width, width));
    upload(device, scales.slice_rows(first / width, factors.size()), factors.data());
    values = scaled;
  }
  std::vector<std::byte> elements(values.size() * element_bytes(rows.type()));
  if (!encode(rows.type(), values, elements.data())) return false;
  upload(device, run, elements.data());
  return true;
}

void refuse_range(std::string_view table, ElementType type) {
  fail(ErrorCode::bad_input, "table {} has a value that {} cannot hold: it {}", table,
       to_string(type),
       type == ElementType::fp16 ? "lies beyond ±65504, or is not a number" : "is not finite");
}

}  // namespace weft
