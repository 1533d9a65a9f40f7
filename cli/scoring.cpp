#include "weft/cli/scoring.h"

#include "weft/cli/option_flags.h"
#include "weft/cli/terminal.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::cli {

std::vector<Flag> scoring_flags(const std::vector<Flag>& own) {
  std::vector<Flag> flags{model_argument(),
                          {"FILE", Takes::arguments, "", "The rows; - is standard input"}};
  flags.insert(flags.end(), own.begin(), own.end());
  add_option_flags(flags, {"Files", "dates", "backend", "threads", "precision"});
  return flags;
}

template <class Kind>
Scoring<Kind> Scoring<Kind>::open(const Arguments& arguments) {
  CommandFiles()
      .reads(arguments.all("MODEL"))
      .reads(arguments.all("FILE"))
      .reads(arguments.all("background"))
      .reads(arguments.all("only"))
      .reads(arguments.all("items"))
      .reads(arguments.all("histories"))
      .reads(arguments.all("candidates"))
      .reads(arguments.all("exclude"))
      .writes("the report", arguments.text("report"))
      .check();
  TrainOptions options = apply_option_flags(arguments);
  options.read.dates = options.columns.dates;
  const std::shared_ptr<Device> device = open_device(options.backend, device_options(options));
  Kind model = Kind::load(arguments.text("MODEL"), device);
  say("device: " + describe(*device));
  for (const std::string& line : passed_over(options.backend, *device)) say(line);
  if constexpr (std::is_same_v<Kind, Model>) {
    if (model.network().table_host())
      say("the tables do not fit the device, so each batch gets its rows from host memory");
  } else {
    if (&model.device() != device.get())
      say("the items' vectors do not fit the device, so the CPU searches them");
    if (arguments.has("items"))
      model = model.with_item_columns({.paths = arguments.all("items"), .read = options.read});
  }
  return {std::move(model), {.paths = arguments.all("FILE"), .read = options.read}};
}

template struct Scoring<Model>;
template struct Scoring<Recommender>;

void report_input(const EncodeSummary& input) {
  for (const std::string& line : input.notes) say(line);
  for (const auto& [column, count] : input.unseen_ids) {
    say(fmt::format("{}: {} got the out-of-vocabulary embedding", column,
                    counted(count, "unseen id")));
  }
}

}  // namespace weft::cli
