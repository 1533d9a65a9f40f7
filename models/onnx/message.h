#pragma once

#include <span>
#include <string>
#include <string_view>

#include "weft/runtime/base.h"

namespace weft::onnx {

/// A message in Protocol Buffers' wire format. Joining the bytes of two merges them.
class Message {
 public:
  Message& number(u32 field, u64 value) {
    varint(u64{field} << 3);
    varint(value);
    return *this;
  }

  /// Starts a field whose `size` bytes the caller writes after this message.
  Message& open(u32 field, u64 size) {
    varint(u64{field} << 3 | 2);
    varint(size);
    return *this;
  }

  Message& text(u32 field, std::string_view value) {
    open(field, value.size()).bytes_ += value;
    return *this;
  }

  Message& message(u32 field, const Message& value) { return text(field, value.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  void varint(u64 value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

/// Elements as ONNX stores them, since every supported host is little-endian.
template <class Elements>
std::string_view raw_bytes(const Elements& elements) {
  return {reinterpret_cast<const char*>(elements.data()), std::span(elements).size_bytes()};
}

}  // namespace weft::onnx
