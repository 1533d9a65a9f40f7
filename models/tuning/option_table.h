#pragma once

#include <variant>

#include "weft/models/options.h"

namespace weft {

using Words = std::vector<std::string>;

using OptionMember =
    std::variant<std::string*, u64*, double*, Words*, std::vector<u64>*, Schedule*, Precision*,
                 ElementType*, std::optional<bool>*, std::optional<u64>*, std::optional<double>*,
                 std::optional<Words>*, std::optional<std::vector<u64>>*, std::optional<Task>*,
                 std::optional<OptimizerKind>*, std::optional<Preset>*>;

struct Option {
  std::string_view group;
  std::string_view name;
  std::string_view value;
  OptionMember member;
  std::string_view help;
};

/// The one list of options, pointing into `options`. Flags, config keys, help, the stored config
/// and the APIs all come from it.
std::vector<Option> options_of(TrainOptions& options);

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

}  // namespace weft
