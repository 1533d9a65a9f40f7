#include "weft/models/tuning/stored_config.h"

#include <fmt/format.h>

#include "weft/models/tuning/option_table.h"
#include "weft/models/tuning/option_values.h"

namespace weft {
namespace {

using Config = nlohmann::ordered_json;

/// Null for a member that is not set.
template <class T>
Config json_of(const T& value) {
  if constexpr (kIsOptional<T>) {
    if (!value.has_value()) return nullptr;
    const Config inner = json_of(value.value());
    return inner.is_null() ? Config::array() : inner;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return value.empty() ? Config() : Config(value);
  }
}

}  // namespace

Config stored_value(const Option& option) {
  return std::visit([](const auto* member) { return json_of(*member); }, option.member);
}

std::string flag_text(std::string_view name, const Config& value) {
  if (value.is_null()) return fmt::format("no --{}", name);
  return fmt::format("--{} {}", name, value.dump(-1, ' ', false, Config::error_handler_t::replace));
}

Config stored_config(TrainOptions options) {
  Config config = Config::object();
  for (const Option& option : options_of(options)) {
    Config value = stored_value(option);
    if (option.group != "Run" && !value.is_null()) config[option.name] = std::move(value);
  }
  return config;
}

std::string TrainOptions::to_json() const {
  const Config config = stored_config(*this);
  // A line for each option reads and compares better than the library's line for each list entry.
  std::vector<std::string> lines;
  for (const auto& item : config.items()) {
    lines.push_back("  " + Config(item.key()).dump() + ": " +
                    item.value().dump(-1, ' ', false, Config::error_handler_t::replace));
  }
  return fmt::format("{{\n{}\n}}", fmt::join(lines, ",\n"));
}

}  // namespace weft
