#include <algorithm>
#include <iterator>

#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/explain.h"
#include "weft/models/outputs.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

/// The cells of predict's CSV. Each is followed by a comma.
class PredictionCells {
 public:
  PredictionCells(const Arguments& arguments, const Schema& schema)
      : schema_(schema),
        cell_(cell_writer(arguments)),
        decider_(schema, arguments.list("threshold")),
        names_(prediction_names(schema)) {}

  void add_header(std::string& text) const {
    for_targets([&](const Target& target, u64, u64 first) {
      if (!target.classes.empty()) text += cell_(output_name(schema_, target, "prediction")) + ',';
      for (u64 i = 0; i < target.predictions(); ++i) text += cell_(names_[first + i]) + ',';
    });
  }

  void add_row(std::string& text, std::span<const double> row) const {
    for_targets([&](const Target& target, u64 index, u64 first) {
      if (!target.classes.empty()) (text += cell_(decider_.label(index, row))) += ',';
      for (const double value : row.subspan(first, target.predictions())) {
        if (target.classes.empty()) {
          fmt::format_to(std::back_inserter(text), "{:.10g},", value);
        } else {
          fmt::format_to(std::back_inserter(text), "{},", static_cast<float>(value));
        }
      }
    });
  }

  void add_share_header(std::string& text, const Explainer& explainer) const {
    for_explained({}, [&](const Target& target, u64 value, bool is_only) {
      const auto name = [&](const std::string& part) {
        return cell_(is_only ? output_name(schema_, target, part) : names_[value] + '.' + part);
      };
      text += name("base") + ',';
      for (const std::string& column : explainer.columns()) text += name("share_" + column) + ',';
      for (const std::string& column : schema_.text_columns())
        text += name("words_" + column) + ',';
    });
  }

  void add_shares(std::string& text, const Explainer& explainer, std::span<const double> row,
                  std::span<const double> shares, std::span<const WordEffects> texts) const {
    constexpr u64 kNamedWords = 5;
    const u64 columns = explainer.columns().size();
    for_explained(row, [&](const Target&, u64 value, bool) {
      fmt::format_to(std::back_inserter(text), "{:.10g},", explainer.base()[value]);
      for (const double share : shares.subspan(value * columns, columns))
        fmt::format_to(std::back_inserter(text), "{:.8g},", share);
      for (const WordEffects& words : texts) {
        std::string list;
        for (const auto& [word, effect] : words.strongest(value, kNamedWords))
          list += fmt::format("{}{}:{:+.3g}", list.empty() ? "" : " ", word, effect);
        text += cell_(list) + ',';
      }
    });
  }

 private:
  /// Visits each target, its index, and the place of its first value in a row.
  void for_targets(FunctionRef<void(const Target&, u64, u64)> visit) const {
    u64 index = 0;
    u64 first = 0;
    for (const Target& target : schema_.targets()) {
      visit(target, index++, first);
      first += target.predictions();
    }
  }

  /// Visits the positive class, the predicted one of many, or else all of a target's values.
  void for_explained(std::span<const double> row,
                     FunctionRef<void(const Target&, u64 value, bool is_only)> visit) const {
    for_targets([&](const Target& target, u64 index, u64 first) {
      if (target.task == Task::binary) return visit(target, first + 1, true);
      if (target.task == Task::multiclass)
        return visit(target, first + (row.empty() ? 0 : decider_.classes(index, row)[0]), true);
      for (u64 i = 0; i < target.predictions(); ++i)
        visit(target, first + i, target.classes.empty() && target.predictions() == 1);
    });
  }

  const Schema& schema_;
  std::function<std::string(std::string_view)> cell_;
  Decider decider_;
  std::vector<std::string> names_;
};

std::optional<Explainer> explainer_for(const Arguments& arguments, const Scoring<Model>& scoring) {
  if (!arguments.has("explain")) {
    require(!arguments.has("background") && !arguments.has("evaluations"),
            "--background and --evaluations need --explain");
    return std::nullopt;
  }
  ExplainOptions options;
  options.evaluations = arguments.whole("evaluations", options.evaluations);
  if (arguments.has("background"))
    options.background = Source{.paths = arguments.all("background"), .read = scoring.source.read};
  Explainer explainer(scoring.model, options);
  const char* base = "the prediction for a row whose cells are all empty";
  if (scoring.model.description().background.rows > 0)
    base = "the mean prediction for synthetic rows like the training rows";
  if (options.background) base = "the mean prediction for a sample of the background's rows";
  say(fmt::format("explanations: {} SHAP (Shapley) values; the base is {}",
                  explainer.is_exact() ? "exact" : "sampled", base));
  return explainer;
}

int run_predict(const Arguments& arguments) {
  const auto scoring = Scoring<Model>::open(arguments);
  const std::vector<std::string> keep = arguments.list("keep");
  const auto cell = cell_writer(arguments);
  const PredictionCells cells(arguments, scoring.model.schema());
  const std::optional<Explainer> explainer = explainer_for(arguments, scoring);
  std::string text;
  for (const std::string& column : keep) text += cell(column) + ',';
  cells.add_header(text);
  if (explainer) cells.add_share_header(text, *explainer);
  text.back() = '\n';

  const std::vector<std::string> texts =
      explainer ? scoring.model.schema().text_columns() : std::vector<std::string>();
  std::vector<std::string> raw_columns = keep;
  raw_columns.insert(raw_columns.end(), texts.begin(), texts.end());

  const u64 width = scoring.model.prediction_width();
  const auto write_rows = [&](const EncodedChunk& chunk, std::span<const double> predictions) {
    const auto write_row = [&](u64 row, std::span<const double> shares) {
      constexpr u64 kMostHeldBytes = u64{1} << 20;
      for (u64 i = 0; i < keep.size(); ++i) text += cell(chunk.kept[i][row]) + ',';
      const auto values = predictions.subspan(row * width, width);
      cells.add_row(text, values);
      std::vector<WordEffects> words;
      for (u64 i = keep.size(); i < raw_columns.size(); ++i)
        words.emplace_back(scoring.model, chunk.data, row, raw_columns[i], chunk.kept[i][row]);
      if (explainer) cells.add_shares(text, *explainer, values, shares, words);
      text.back() = '\n';
      if (text.size() < kMostHeldBytes) return;
      print(text);
      text.clear();
    };
    if (explainer) explainer->explain(chunk.data, write_row);
    for (u64 row = 0; row < chunk.data.rows && !explainer; ++row) write_row(row, {});
    print(text);
    flush_output();
    text.clear();
  };
  report_input(scoring.model.predict(scoring.source, raw_columns, write_rows));
  print(text);
  return 0;
}

}  // namespace

Command predict_command() {
  return {
      "predict", "Write a prediction for each row, as CSV",
      scoring_flags(
          {{"keep", Takes::values, "A,B", "Input columns to copy to the output"},
           threshold_flag(),
           {"explain", Takes::nothing, "",
            "Add each input column's SHAP value, as share_COLUMN, and a text's strongest words"},
           {"background", Takes::values, "FILE", "Explain against these rows, not the model's own"},
           {"evaluations", Takes::value, "N", "Passes through the network to explain a row (1024)"},
           spreadsheet_flag()}),
      run_predict};
}

}  // namespace weft::cli
