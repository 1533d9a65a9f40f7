#pragma once

#include <array>
#include <utility>

#include "weft/runtime/kernel.h"

namespace weft {

/// One work-item's place in its grid.
struct HostItem {
  Grid grid;
  u64 group_index = 0;
  u32 local_index = 0;
  /// Returns once every item of the group has called it.
  void (*barrier)(const HostItem& item) = nullptr;
};

namespace dialect {

/// What the host prelude's index functions read.
inline constinit thread_local const HostItem* current_item = nullptr;

template <class Parameter>
constexpr ArgumentKind kind_of() {
  if constexpr (std::is_pointer_v<Parameter>) return ArgumentKind::pointer;
  if constexpr (std::is_same_v<Parameter, float>) return ArgumentKind::float32;
  static_assert(std::is_pointer_v<Parameter> || std::is_same_v<Parameter, float> ||
                    (std::is_integral_v<Parameter> && sizeof(Parameter) >= 4),
                "a kernel parameter is a GLOBAL pointer, float, u32, i32 or u64");
  return sizeof(Parameter) == 4 ? ArgumentKind::int32 : ArgumentKind::int64;
}

template <class Parameter>
Parameter unpack(const Argument& argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    if (argument.buffer == nullptr) return nullptr;
    return reinterpret_cast<Parameter>(static_cast<u32*>(argument.buffer->host_data()) +
                                       argument.bits);
  } else {
    Parameter value;
    std::memcpy(&value, &argument.bits, sizeof value);
    return value;
  }
}

/// Makes a KernelEntry of a kernel's host function.
template <auto function>
struct HostKernel;

template <class... Parameters, void (*function)(Parameters...)>
struct HostKernel<function> {
  static constexpr std::array<ArgumentKind, sizeof...(Parameters)> kKinds{kind_of<Parameters>()...};

  static void run(const Argument* arguments, const HostItem& item) {
    current_item = &item;
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      function(unpack<Parameters>(arguments[index])...);
    }
    (std::index_sequence_for<Parameters...>());
  }

  static constexpr KernelEntry entry(std::string_view name) { return {name, kKinds, run}; }
};

}  // namespace dialect
}  // namespace weft
