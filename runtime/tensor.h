#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/runtime/error.h"

namespace weft {

/// One allocation on a device. It may outlive the Device that made it.
class Buffer {
 public:
  Buffer(u64 bytes, void* host_data) : bytes_(bytes), host_data_(host_data) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  u64 bytes() const { return bytes_; }
  /// Null unless the device computes in host memory.
  void* host_data() const { return host_data_; }

 private:
  u64 bytes_;
  void* host_data_;
};

/// What a tensor holds. `fp32` also stands for u32 ids. Tables may be fp16 or int8, and a GPU keeps
/// the factors of large layers in fp16 or bf16.
enum class ElementType : u32 { fp32, fp16, int8, bf16 };

constexpr u64 element_bytes(ElementType type) {
  return type == ElementType::fp32 ? 4 : type == ElementType::int8 ? 1 : 2;
}

/// A row-major matrix in a Buffer. Copies share the elements. A default Tensor is absent and
/// converts to false.
class WEFT_API Tensor {
 public:
  /// Of fp32.
  static constexpr u64 kElementBytes = 4;

  Tensor() = default;
  /// `offset` and `stride` count elements. Throws if the view leaves the buffer.
  Tensor(std::shared_ptr<Buffer> buffer, u64 offset, u64 rows, u64 columns, u64 stride);
  Tensor(std::shared_ptr<Buffer> buffer, ElementType type, u64 offset, u64 rows, u64 columns,
         u64 stride);

  explicit operator bool() const { return buffer_ != nullptr; }
  /// Whether both are the same view of the same memory.
  bool operator==(const Tensor&) const = default;
  Buffer& buffer() const { return *buffer_; }
  ElementType type() const { return type_; }
  u64 offset() const { return offset_; }
  u64 byte_offset() const { return offset_ * element_bytes(type_); }
  /// The offset in units of four bytes, as kernels take it. Throws if it is not whole.
  u64 word_offset() const {
    if (type_ != ElementType::fp32 && byte_offset() % kElementBytes != 0)
      throw Error(ErrorCode::invalid_argument, "tensor: a kernel needs it to start on four bytes");
    return byte_offset() / kElementBytes;
  }
  u64 rows() const { return rows_; }
  u64 columns() const { return columns_; }
  u64 stride() const { return stride_; }
  u64 size() const { return rows_ * columns_; }
  bool contiguous() const { return rows_ <= 1 || stride_ == columns_; }
  bool same_shape(const Tensor& other) const {
    return rows_ == other.rows_ && columns_ == other.columns_;
  }
  /// "3x50", for messages.
  std::string shape() const;

  Tensor slice_rows(u64 first, u64 count) const;
  Tensor slice_columns(u64 first, u64 count) const;
  /// From the same corner, with the same stride. It may take in the padding around this view.
  Tensor resized(u64 rows, u64 columns) const {
    return {buffer_, type_, offset_, rows, columns, stride_};
  }
  /// A matrix laid over the elements of a contiguous tensor, from element `first` on.
  Tensor view(u64 first, u64 rows, u64 columns) const;
  /// The bytes of a contiguous tensor as one row of another type. They must be whole elements.
  Tensor as(ElementType type) const;

  /// The first element, on a device that computes in host memory; null for an absent tensor.
  template <class Element = float>
  Element* host_data() const {
    if (!buffer_) return nullptr;
    void* const first = static_cast<char*>(buffer_->host_data()) + byte_offset();
    return static_cast<Element*>(first);
  }

 private:
  std::shared_ptr<Buffer> buffer_;
  u64 offset_ = 0;
  u64 rows_ = 0;
  u64 columns_ = 0;
  u64 stride_ = 0;
  ElementType type_ = ElementType::fp32;
};

WEFT_API std::string_view to_string(ElementType type);

}  // namespace weft
