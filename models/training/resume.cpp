#include "weft/models/training/resume.h"

#include <fmt/format.h>

#include "weft/models/store/stored_config.h"
#include "weft/models/train.h"
#include "weft/models/tuning/option_table.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using NamedOptions = nlohmann::ordered_json;

/// Those that shape the data, which the fingerprint judges better than their spelling.
bool shapes_data(const OptionInfo& option) {
  return option.group == "Files" || option.group == "Columns" || option.name == "validation";
}

std::string option_text(std::string_view name, const NamedOptions& config) {
  if (!config.contains(name)) return fmt::format("no --{}", name);
  return fmt::format("--{} {}", name,
                     config[name].dump(-1, ' ', false, NamedOptions::error_handler_t::replace));
}

/// Empty if none of the chosen options differs.
std::string changed_options(const NamedOptions& before, const NamedOptions& now,
                            FunctionRef<bool(const OptionInfo&)> chosen) {
  Words had;
  Words has;
  for (const OptionInfo& option : option_list()) {
    if (!chosen(option) || option_text(option.name, before) == option_text(option.name, now))
      continue;
    had.push_back(option_text(option.name, before));
    has.push_back(option_text(option.name, now));
  }
  if (had.empty()) return "";
  return fmt::format("it was made with {}, and this run has {}", fmt::join(had, " "),
                     fmt::join(has, " "));
}

}  // namespace

void check_resumable(const Checkpoint& checkpoint, const TrainOptions& given,
                     const TrainOptions& complete, u64 fingerprint) {
  const NamedOptions before = stored_config(checkpoint.description().options);
  const NamedOptions asked = stored_config(given);
  const NamedOptions now = stored_config(complete);
  // An ensemble's finished members cannot be trained further.
  const char* const may_change = checkpoint.description().members.empty()
                                     ? "precision epochs patience max-steps"
                                     : "precision";
  const auto binds = [&](const OptionInfo& option) {
    return !shapes_data(option) && !is_one_of(option.name, may_change);
  };
  const auto refuse = [&](ErrorCode code, const std::string& reason) {
    if (!reason.empty())
      fail(code, "cannot resume from {}: {}", checkpoint.reader().name(), reason);
  };

  // Defaults follow from other options and from the rows, so those causes are looked for first.
  refuse(ErrorCode::invalid_argument, changed_options(before, now, [&](const OptionInfo& option) {
           return binds(option) && asked.contains(option.name);
         }));
  if (fingerprint != checkpoint.data_fingerprint()) {
    const std::string changed = changed_options(before, now, [&](const OptionInfo& option) {
      return shapes_data(option) && asked.contains(option.name);
    });
    refuse(ErrorCode::bad_input,
           "the rows, or the options that encode and split them, are not those it was made with" +
               (changed.empty() ? "" : "; " + changed));
  }
  refuse(ErrorCode::invalid_argument, changed_options(before, now, binds));
}

TrainOptions options_to_resume(const std::string& checkpoint) {
  TrainOptions options = Checkpoint(checkpoint).description().options;
  options.resume = checkpoint;
  // The limit is what stopped that run.
  if (options.ensemble == 1) options.max_steps = 0;
  return options;
}

}  // namespace weft
