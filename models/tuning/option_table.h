#pragma once

#include <limits>
#include <variant>

#include "weft/models/options.h"

namespace weft {

using Words = std::vector<std::string>;

using OptionMember =
    std::variant<std::string*, Words*, std::vector<u64>*, Defaulted<u64>*, Defaulted<u64, 2>*,
                 Defaulted<double>*, Defaulted<Schedule>*, Defaulted<Precision>*,
                 Defaulted<ElementType>*, std::optional<bool>*, std::optional<u64>*,
                 std::optional<double>*, std::optional<Words>*, std::optional<std::vector<u64>>*,
                 std::optional<Task>*, std::optional<OptimizerKind>*, std::optional<Preset>*>;

/// The tasks that an option applies to.
enum class Tasks { all, targets, ranking };

/// What --from does with an option.
enum class From {
  fresh,    ///< It belongs to one run, so the model's value does not carry over.
  kept,     ///< The model's value carries over, unless another is given.
  fixed,    ///< The model's value carries over, and another is refused.
  refused,  ///< It has no meaning for a trained model.
};

/// The values that a number may have, ends included.
struct Range {
  double least = 0;
  double most = std::numeric_limits<double>::infinity();
};

/// What must hold of the other options for one to have any effect.
struct Need {
  bool (*holds)(const TrainOptions&) = nullptr;
  std::string_view text;
};

struct Option {
  std::string_view group;
  std::string_view name;
  std::string_view value;
  OptionMember member;
  Tasks tasks;
  From from;
  std::string_view help;
  Range range;
  Need need;
};

/// The one list of options, pointing into `options`. Flags, config keys, help, the stored config,
/// Python's parameters and the refusals all come from it.
std::vector<Option> options_of(TrainOptions& options);

/// Whether T is a std::optional or a Defaulted.
template <class T>
constexpr bool kIsOptional = requires(T option) {
  option.has_value();
};

}  // namespace weft
