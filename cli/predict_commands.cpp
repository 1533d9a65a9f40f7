#include <algorithm>
#include <iterator>

#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/terminal.h"
#include "weft/models/model.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft::cli {
namespace {

std::vector<Flag> scoring_flags(const std::vector<Flag>& own) {
  std::vector<Flag> flags{{"MODEL", Takes::argument, "", "A model that `weft train` saved"},
                          {"FILE", Takes::arguments, "", "The rows; - is standard input"}};
  flags.insert(flags.end(), own.begin(), own.end());
  add_option_flags(flags, {"Files", "dates", "backend", "threads", "precision"});
  return flags;
}

struct Scoring {
  Model model;
  Source source;
};

Scoring open_scoring(const Arguments& arguments) {
  CommandFiles().reads(arguments.all("MODEL")).reads(arguments.all("FILE")).check();
  TrainOptions options = apply_option_flags(arguments);
  options.read.dates = options.columns.dates;
  Model model =
      Model::load(arguments.text("MODEL"), open_device(options.backend, device_options(options)));
  say("device: " + describe(model.device()));
  for (const std::string& line : passed_over(options.backend, model.device())) say(line);
  return {std::move(model), {.paths = arguments.all("FILE"), .read = options.read}};
}

void report_input(const EncodeSummary& input) {
  for (const std::string& line : input.notes) say(line);
  for (const auto& [column, count] : input.unseen_ids) {
    say(fmt::format("{}: {} got the out-of-vocabulary embedding", column,
                    counted(count, "unseen id")));
  }
}

int run_predict(const Arguments& arguments) {
  const Scoring scoring = open_scoring(arguments);
  const std::vector<std::string> keep = arguments.list("keep");
  const auto cell = cell_writer(arguments);
  std::vector<std::string> labels;
  std::string text;
  for (const std::string& column : keep) text += cell(column) + ',';
  text += "prediction";
  for (const std::string& label : scoring.model.schema().classes()) {
    labels.push_back(cell(label));
    text += ',' + cell("p_" + label);
  }
  text += '\n';

  const u64 width = scoring.model.prediction_width();
  const auto write_rows = [&](const EncodedChunk& chunk, std::span<const double> predictions) {
    for (u64 row = 0; row < chunk.data.rows; ++row) {
      for (const auto& cells : chunk.kept) text += cell(cells[row]) + ',';
      const auto values = predictions.subspan(row * width, width);
      if (labels.empty()) {
        fmt::format_to(std::back_inserter(text), "{:.10g}", values[0]);
      } else {
        text += labels[std::ranges::max_element(values) - values.begin()];
        for (const double value : values)
          fmt::format_to(std::back_inserter(text), ",{}", static_cast<float>(value));
      }
      text += '\n';
    }
    print(text);
    flush_output();
    text.clear();
  };
  report_input(scoring.model.predict(scoring.source, keep, write_rows));
  print(text);
  return 0;
}

int run_eval(const Arguments& arguments) {
  const Scoring scoring = open_scoring(arguments);
  const Evaluation result = scoring.model.evaluate(scoring.source);
  report_input(result.input);
  if (!arguments.has("json")) {
    print(fmt::format("rows      {}\n", result.metrics.rows));
    for (const auto& [name, value] : result.metrics.named())
      print(fmt::format("{:<10}{:.6f}\n", name, value));
    return 0;
  }
  nlohmann::ordered_json json{{"rows", result.metrics.rows}};
  for (const auto& [name, value] : result.metrics.named()) json[std::string(name)] = value;
  json["rows_without_target"] = result.input.rows_without_target;
  json["rows_with_unknown_label"] = result.input.rows_with_unknown_label;
  auto& unseen = json["unseen_ids"] = nlohmann::ordered_json::object();
  for (const auto& [column, count] : result.input.unseen_ids) unseen[column] = count;
  print(json_text(json) + "\n");
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict", "Write a prediction for each row, as CSV",
          scoring_flags({{"keep", Takes::values, "A,B", "Input columns to copy to the output"},
                         spreadsheet_flag()}),
          run_predict};
}

Command eval_command() {
  return {"eval", "Score a model on rows that have targets",
          scoring_flags({{"json", Takes::nothing, "", "Print JSON"}}), run_eval};
}

}  // namespace weft::cli
