#include "weft/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "weft/cli/terminal.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::cli {
namespace {

constexpr int kUsageError = 2;

CLI::Option* add_flag(CLI::App& app, const Flag& flag) {
  const std::string dashed = "--" + flag.name;
  if (flag.takes == Takes::nothing) return app.add_flag(dashed)->group(flag.group);
  if (flag.takes == Takes::yes_or_no)
    return app.add_flag(dashed + ",!--no-" + flag.name)->group(flag.group);
  if (flag.takes == Takes::value || flag.takes == Takes::one_value || flag.takes == Takes::values ||
      flag.takes == Takes::maybe_value) {
    CLI::Option* const option = app.add_option(dashed)->option_text(flag.value)->group(flag.group);
    return option->take_all()->expected(flag.takes == Takes::maybe_value ? 0 : 1, 1);
  }
  CLI::Option* const option =
      app.add_option(flag.name)->option_text(" ")->required(flag.takes != Takes::any_arguments);
  return flag.takes == Takes::argument ? option : option->expected(1, -1)->allow_extra_args();
}

void check_repeats(const Flag& flag, const std::vector<std::string>& values) {
  for (const std::string& value : values) {
    require(flag.takes != Takes::one_value || value == values.back(),
            "--{} is given twice, as {} and {}, and a model has only one", flag.name, shown(value),
            shown(values.back()));
    if (flag.takes == Takes::value || flag.takes == Takes::maybe_value ||
        flag.takes == Takes::yes_or_no)
      warn_if_replaced(flag.name, value, values.back());
  }
}

}  // namespace

void warn_if_replaced(const std::string& flag, const std::string& earlier,
                      const std::string& last) {
  if (earlier == last) return;
  say(fmt::format("warning: --{} is given twice; {} is used, and not {}", flag, shown(last),
                  shown(earlier)));
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? given_.at(name) : std::vector<std::string>();
}

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? given_.at(name).back() : fallback;
}

std::vector<std::string> Arguments::list(const std::string& name) const {
  std::vector<std::string> entries;
  for (const std::string& value : all(name)) {
    for (std::string& entry : split_list(value)) entries.push_back(std::move(entry));
  }
  return entries;
}

u64 Arguments::whole(const std::string& name, u64 fallback) const {
  return has(name) ? parse_whole("--" + name, text(name)) : fallback;
}

double Arguments::amount(const std::string& name, double fallback) const {
  return has(name) ? parse_amount("--" + name, text(name)) : fallback;
}

int run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv) {
  CLI::App app("Weft trains wide embedding networks on CUDA, HIP, OpenCL and oneTBB.", "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(0, 1);
  std::map<const Flag*, CLI::Option*> options;
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    for (const Flag& flag : command.flags)
      options[&flag] = add_flag(parser, flag)->description(flag.help);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    say("weft: " + std::string(error.what()) + "; see `weft " +
        (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help`");
    return kUsageError;
  }

  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    std::map<std::string, std::vector<std::string>> given;
    for (const Flag& flag : command.flags) {
      if (options[&flag]->count() > 0)
        check_repeats(flag, given[flag.name] = options[&flag]->results());
    }
    return command.run(Arguments(std::move(given)));
  }
  say_lines(app.help());
  return kUsageError;
}

}  // namespace weft::cli
