#include "weft/runtime/tensor.h"

#include <array>

#include "weft/support/fail.h"

namespace weft {

Tensor::Tensor(std::shared_ptr<Buffer> buffer, u64 offset, u64 rows, u64 columns, u64 stride)
    : Tensor(std::move(buffer), ElementType::fp32, offset, rows, columns, stride) {}

Tensor::Tensor(std::shared_ptr<Buffer> buffer, ElementType type, u64 offset, u64 rows, u64 columns,
               u64 stride)
    : buffer_(std::move(buffer)),
      offset_(offset),
      rows_(rows),
      columns_(columns),
      stride_(stride),
      type_(type) {
  require(buffer_ != nullptr, "tensor: a view needs a buffer");
  require(stride >= columns, "tensor: stride {} is less than {} columns", stride, columns);
  if (rows == 0 || columns == 0) return;
  const u64 capacity = buffer_->bytes() / element_bytes(type);
  const u64 last_row = checked_product(rows - 1, stride);
  require(offset <= capacity && last_row <= capacity - offset &&
              columns <= capacity - offset - last_row,
          "tensor: {}x{} with stride {} at offset {} leaves a buffer of {} elements", rows, columns,
          stride, offset, capacity);
}

std::string Tensor::shape() const { return fmt::format("{}x{}", rows_, columns_); }

Tensor Tensor::slice_rows(u64 first, u64 count) const {
  require(first <= rows_ && count <= rows_ - first, "tensor: {} rows from row {} leave {}x{}",
          count, first, rows_, columns_);
  return {buffer_, type_, offset_ + first * stride_, count, columns_, stride_};
}

Tensor Tensor::slice_columns(u64 first, u64 count) const {
  require(first <= columns_ && count <= columns_ - first,
          "tensor: {} columns from column {} leave {}x{}", count, first, rows_, columns_);
  return {buffer_, type_, offset_ + first, rows_, count, stride_};
}

Tensor Tensor::view(u64 first, u64 rows, u64 columns) const {
  require(contiguous(), "tensor: a view needs contiguous rows, not {}x{} with stride {}", rows_,
          columns_, stride_);
  require(first <= size() && checked_product(rows, columns) <= size() - first,
          "tensor: a {}x{} view from element {} leaves {}x{}", rows, columns, first, rows_,
          columns_);
  return {buffer_, type_, offset_ + first, rows, columns, columns};
}

Tensor Tensor::as(ElementType type) const {
  const u64 bytes = size() * element_bytes(type_);
  const u64 unit = element_bytes(type);
  require(contiguous() && byte_offset() % unit == 0 && bytes % unit == 0,
          "tensor: {}x{} {} at offset {} is not a run of whole {} elements", rows_, columns_,
          to_string(type_), offset_, to_string(type));
  return {buffer_, type, byte_offset() / unit, 1, bytes / unit, bytes / unit};
}

std::string_view to_string(ElementType type) {
  constexpr std::array names{"fp32", "fp16", "int8", "bf16"};
  return names.at(static_cast<std::size_t>(type));
}

}  // namespace weft
