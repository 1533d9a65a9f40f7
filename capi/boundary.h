#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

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

inline std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

/// Hands the caller the unique_ptr that `make` returns.
template <class Handle, class Make>
weft_status hand_over(Handle** out, const char* name, const Make& make) noexcept {
  return guarded([&] {
    *not_null(out, name) = nullptr;
    *out = make().release();
  });
}

/// Owns what the pointers in a struct for C lead to.
class Storage {
 public:
  template <class Element>
  const Element* keep(std::vector<Element> values) {
    return hold(std::move(values)).data();
  }
  const char* keep(std::string text) { return hold(std::move(text)).c_str(); }
  const char* const* keep(std::vector<std::string> texts) {
    std::vector<const char*> pointers;
    for (const std::string& text : hold(std::move(texts))) pointers.push_back(text.c_str());
    return keep(std::move(pointers));
  }

 private:
  template <class Value>
  const Value& hold(Value value) {
    const auto held = std::make_shared<Value>(std::move(value));
    held_.push_back(held);
    return *held;
  }

  std::vector<std::shared_ptr<void>> held_;
};

template <class Struct>
struct Result : Struct {
  Storage storage;
};

/// Hands the caller the struct that `fill` returns, which free_result() takes back.
template <class Struct, class Fill>
weft_status hand_over_result(Struct** out, const char* name, const Fill& fill) noexcept {
  return hand_over(out, name, [&] {
    auto result = std::make_unique<Result<Struct>>();
    static_cast<Struct&>(*result) = fill(result->storage);
    result->struct_size = sizeof(Struct);
    return result;
  });
}

template <class Struct>
void free_result(Struct* result) {
  delete static_cast<Result<Struct>*>(result);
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
