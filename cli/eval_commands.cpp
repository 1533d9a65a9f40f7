#include <algorithm>

#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/explain.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/report/metric_tables.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::cli {
namespace {

std::string evaluation_text(const Evaluation& result) {
  std::size_t width = 8;
  for (const auto& [name, value] : result.metrics.named()) width = std::max(width, name.size());
  std::string text = fmt::format("{:<{}}  {}\n", "rows", width, result.metrics.rows);
  auto scores = metric_texts(result.metrics);
  auto baseline = metric_texts(result.baseline);
  for (const auto& [name, value] : result.metrics.named()) {
    const bool has_baseline = !name.ends_with(".rows") && baseline.contains(name);
    text += fmt::format("{:<{}}  {}{}\n", printable(name), width, scores[name],
                        has_baseline ? "  baseline " + baseline[name] : "");
  }
  return text;
}

std::string scores_text(const char* who, const RankingScores& scores, u64 top) {
  std::string text = fmt::format("{:<14}{}\n{:<14}{:<10}popularity{}\n", who, scores.users, "",
                                 "model", scores.trending ? "  trending" : "");
  for (const auto& [name, metric] : {std::pair{"recall", &RankingMetrics::recall},
                                     {"ndcg", &RankingMetrics::ndcg},
                                     {"coverage", &RankingMetrics::coverage}}) {
    text += fmt::format("{:<13} {:<10.6f}{:.6f}{}\n", fmt::format("{}@{}", name, top),
                        scores.model.*metric, scores.popularity.*metric,
                        scores.trending ? fmt::format("    {:.6f}", *scores.trending.*metric) : "");
  }
  return text;
}

std::string evaluation_text(const RankingEvaluation& result) {
  std::string text = scores_text("users", result, result.top);
  if (result.known_users.users == 0 || result.new_users.users == 0) return text;
  return text + "\n" + scores_text("known users", result.known_users, result.top) + "\n" +
         scores_text("new users", result.new_users, result.top);
}

int run_eval(const Arguments& arguments) {
  const EvaluationOptions options{.by = arguments.text("by"), .report = arguments.text("report")};
  const auto tell = [&](const auto& result, const Metrics& columns) {
    if (!options.report.empty()) say("saved " + options.report);
    print(arguments.has("json") ? to_json(result) + "\n" : evaluation_text(result));
    if (!options.by.empty() && !arguments.has("json"))
      print("\n" +
            to_text(groups_table({.metrics = columns, .groups = result.groups}, options.by)));
    return 0;
  };
  if (is_ranking_file(arguments.text("MODEL"))) {
    const auto scoring = Scoring<Recommender>::open(arguments);
    const RankingEvaluation result =
        scoring.model.evaluate(scoring.source, recommend_options(arguments, scoring), options);
    std::ranges::for_each(result.input.notes, say);
    return tell(result, result.groups.empty() ? Metrics() : result.groups[0].metrics);
  }
  for (const Flag& flag : ranking_flags(""))
    require(!arguments.has(flag.name), "--{} is for a model of --task ranking", flag.name);
  const auto [model, source] = Scoring<Model>::open(arguments);
  const Evaluation result = model.evaluate(source, options);
  report_input(result.input);
  return tell(result, result.metrics);
}

int run_importance(const Arguments& arguments) {
  const auto scoring = Scoring<Model>::open(arguments);
  ImportanceOptions options;
  options.rows = arguments.whole("rows", options.rows);
  options.repeats = arguments.whole("repeats", options.repeats);
  options.seed = arguments.whole("seed", options.seed);
  const Importances result = importance(scoring.model, scoring.source, options);
  report_input(result.input);
  say(fmt::format("importance: the rise in {} when a column is permuted, on {} of {}",
                  result.metric, result.rows, counted(result.input.rows, "row")));
  const auto cell = cell_writer(arguments);
  print("column,importance,spread\n");
  for (const ColumnImportance& column : result.columns)
    print(fmt::format("{},{:.6g},{:.6g}\n", cell(column.column), column.importance, column.spread));
  return 0;
}

}  // namespace

Command eval_command() {
  std::vector<Flag> flags =
      scoring_flags({{"json", Takes::nothing, "", "Print JSON"},
                     {"by", Takes::one_value, "COL", "Score the rows of each of its values too"},
                     {"report", Takes::value, "FILE", "Write a page of charts, as HTML"}});
  for (Flag& flag : ranking_flags("Ranking")) flags.push_back(std::move(flag));
  return {"eval", "Score a model, beside a baseline, on rows that have targets", flags, run_eval};
}

Command importance_command() {
  return {
      "importance", "Say how much worse a model gets when each column is permuted, as CSV",
      scoring_flags({{"rows", Takes::value, "N", "Use a random sample of at most N rows (20000)"},
                     {"repeats", Takes::value, "N", "Permutations of each column (5)"},
                     {"seed", Takes::value, "N", "Seeds the sample and the permutations (0)"},
                     spreadsheet_flag()}),
      run_importance};
}

}  // namespace weft::cli
