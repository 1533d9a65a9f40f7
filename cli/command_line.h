#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "weft/runtime/base.h"

// Subcommands are described as data, so that one file alone compiles the argument parser.
namespace weft::cli {

enum class Takes {
  nothing,       ///< --name
  yes_or_no,     ///< --name or --no-name, which give "true" and "false"
  value,         ///< --name VALUE; of several, the last counts, with a warning
  one_value,     ///< --name VALUE; several are refused
  values,        ///< --name VALUE, any number of times
  maybe_value,   ///< --name [VALUE]; alone it gives ""
  argument,      ///< One positional argument.
  arguments,     ///< One or more.
  any_arguments  ///< None or more.
};

struct Flag {
  std::string name;
  Takes takes = Takes::value;
  std::string value;  ///< How help shows the value: "N", "FILE".
  std::string help;
  std::string group = "Options";
};

/// What the user gave, by Flag::name.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> given)
      : given_(std::move(given)) {}

  bool has(const std::string& name) const { return given_.contains(name); }
  /// Every value, in order.
  std::vector<std::string> all(const std::string& name) const;
  /// The last value.
  std::string text(const std::string& name, const std::string& fallback = "") const;
  /// Every value, split at commas.
  std::vector<std::string> list(const std::string& name) const;
  u64 whole(const std::string& name, u64 fallback) const;
  double amount(const std::string& name, double fallback) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
  /// Returns the exit status. An exception becomes one line on stderr and status 1.
  std::function<int(const Arguments&)> run;
};

/// Says that of two values for one thing the last counts, unless they are the same.
void warn_if_replaced(const std::string& flag, const std::string& earlier, const std::string& last);

int run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace weft::cli
