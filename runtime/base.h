#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

/// Marks what libweft.so exports.
#define WEFT_API __attribute__((visibility("default")))

namespace weft {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr u64 ceil_div(u64 value, u64 divisor) { return (value + divisor - 1) / divisor; }
constexpr u64 round_up(u64 value, u64 multiple) { return ceil_div(value, multiple) * multiple; }

/// A borrowed callable. Unlike std::function it never allocates.
template <class Signature>
class FunctionRef;

template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <class Callable, class = std::enable_if_t<!std::is_same_v<Callable, FunctionRef>>>
  FunctionRef(const Callable& callable)
      : target_(&callable), call_([](const void* target, Parameters... parameters) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Parameters>(parameters)...);
        }) {}

  Result operator()(Parameters... parameters) const {
    return call_(target_, std::forward<Parameters>(parameters)...);
  }

 private:
  const void* target_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace weft
