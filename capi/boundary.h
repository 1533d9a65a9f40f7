#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "weft/capi/weft.h"
#include "weft/support/fail.h"

// What keeps exceptions, null pointers and structs of other versions from crossing the C API.
namespace weft::capi {

/// Runs `action`, and turns whatever it throws into a status and this thread's message.
weft_status guarded(FunctionRef<void()> action) noexcept;

template <class T>
T* not_null(T* pointer, const char* name) {
  require(pointer != nullptr, "`{}` is NULL", name);
  return pointer;
}

/// Hands the caller the unique_ptr that `make` returns.
template <class Handle, class Make>
weft_status hand_over(Handle** out, const char* name, const Make& make) noexcept {
  return guarded([&] {
    *not_null(out, name) = nullptr;
    *out = make().release();
  });
}

/// How much of a caller's struct both sides know. `first_size` is the struct's size as released.
template <class Struct>
std::size_t shared_size(const Struct& given, std::size_t first_size, const char* name) {
  require(given.struct_size >= first_size, "{}->struct_size is {}; set it to the struct's sizeof",
          name, given.struct_size);
  return std::min(given.struct_size, sizeof(Struct));
}

/// A caller's struct from any version. What it lacks is zero, and what it adds must be.
template <class Struct>
Struct read_struct(const Struct& given, std::size_t first_size, const char* name) {
  Struct known{};
  const std::size_t size = shared_size(given, first_size, name);
  std::memcpy(&known, &given, size);
  const auto* const bytes = reinterpret_cast<const char*>(&given);
  if (std::any_of(bytes + size, bytes + given.struct_size, [](char byte) { return byte != 0; })) {
    fail(ErrorCode::unavailable, "`{}` sets a field that Weft {} does not have", name,
         weft_version());
  }
  return known;
}

}  // namespace weft::capi
