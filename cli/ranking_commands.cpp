#include "weft/cli/ranking_commands.h"

#include <iterator>

#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/terminal.h"
#include "weft/models/ranking/user_set.h"
#include "weft/models/report/metric_tables.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

struct Recommending {
  Recommender model;
  ReadOptions read;
  RecommendOptions options;

  std::vector<std::string> ids_in(std::vector<std::string> paths, const std::string& column,
                                  const IdList& known) const {
    Notes notes;
    std::vector<std::string> ids =
        read_ids({.paths = std::move(paths), .read = read}, column, known, model.state().format,
                 model.device().threads(), notes);
    for (const std::string& line : notes) say(line);
    return ids;
  }
};

Recommending open_recommending(const Arguments& arguments) {
  CommandFiles()
      .reads(arguments.all("MODEL"))
      .reads(arguments.all("FILE"))
      .reads(arguments.all("only"))
      .writes("the report", arguments.text("report"))
      .check();
  const TrainOptions flags = apply_option_flags(arguments);
  Recommending opened{
      Recommender::load(arguments.text("MODEL"), open_device(flags.backend, device_options(flags))),
      flags.read,
      {arguments.whole("top", RecommendOptions().top), arguments.has("keep-seen")}};
  const Recommender& model = opened.model;
  if (!opened.read.missing) opened.read.missing = model.options().read.missing;
  say("device: " + describe(model.device()));
  for (const std::string& line : passed_over(flags.backend, model.device())) say(line);
  if (arguments.has("only")) {
    opened.options.only = opened.ids_in(arguments.all("only"), model.options().ranking.item,
                                        model.state().catalogue->items);
  }
  return opened;
}

std::vector<Query> queries_of(const Arguments& arguments, const Recommending& opened) {
  const bool names_one = arguments.has("history") || arguments.has("for");
  require(!names_one || !arguments.has("FILE"),
          "--history and --for are about one person, so give no file of users with them");
  if (names_one) return {{arguments.text("for"), arguments.list("history")}};
  const std::string& column = opened.model.options().ranking.user;
  std::vector<Query> queries;
  for (std::string& user :
       arguments.has("FILE")
           ? opened.ids_in(arguments.all("FILE"), column, opened.model.state().catalogue->users)
           : opened.model.ids(column))
    queries.push_back({std::move(user)});
  return queries;
}

int run_recommend(const Arguments& arguments) {
  constexpr u64 kBytesToPrint = 64 << 10;
  const Recommending opened = open_recommending(arguments);
  const std::vector<Query> queries = queries_of(arguments, opened);
  const auto cell = cell_writer(arguments);
  std::string text = "user,rank,item,score\n";
  const auto write_list = [&](u64 query, std::span<const Recommendation> list) {
    const std::string user = cell(queries[query].user);
    u64 rank = 0;
    for (const auto& [item, score] : list)
      fmt::format_to(std::back_inserter(text), "{},{},{},{}\n", user, ++rank, cell(item), score);
    if (text.size() < kBytesToPrint) return;
    print(text);
    text.clear();
  };
  const RecommendSummary summary = opened.model.recommend(queries, opened.options, write_list);
  print(text);
  flush_output();
  for (const std::string& line : summary.notes) say(line);
  return 0;
}

}  // namespace

std::vector<Flag> ranking_flags(const std::string& group) {
  return {{"top", Takes::value, "K", "How many items each user gets (10)", group},
          {"keep-seen", Takes::nothing, "", "Also offer the items that a user has had", group},
          {"only", Takes::value, "FILE", "Choose among the items in this file", group}};
}

int run_ranking_eval(const Arguments& arguments) {
  const EvaluationOptions details{.by = arguments.text("by"), .report = arguments.text("report")};
  const Recommending opened = open_recommending(arguments);
  const RankingEvaluation result = opened.model.evaluate(
      {.paths = arguments.all("FILE"), .read = opened.read}, opened.options, details);
  for (const std::string& line : result.input.notes) say(line);
  if (!details.report.empty()) say("saved " + details.report);
  if (arguments.has("json")) {
    print(to_json(result) + "\n");
    return 0;
  }
  print(
      fmt::format("{:<14}{}\n{:<14}{:<10}popularity\n", "users", result.input.users, "", "model"));
  for (const auto& [name, metric] : {std::pair{"recall", &RankingMetrics::recall},
                                     {"ndcg", &RankingMetrics::ndcg},
                                     {"coverage", &RankingMetrics::coverage}}) {
    print(fmt::format("{:<13} {:<10.6f}{:.6f}\n", fmt::format("{}@{}", name, result.top),
                      result.model.*metric, result.popularity.*metric));
  }
  if (!details.by.empty())
    print("\n" +
          to_text(groups_table({.metrics = result.groups.front().metrics, .groups = result.groups},
                               details.by)));
  return 0;
}

int run_ranking_info(const Arguments& arguments) {
  const Recommender model = Recommender::load(arguments.text("MODEL"), open_device("cpu"));
  if (arguments.has("config") || arguments.has("json")) {
    print((arguments.has("config") ? model.options().to_json() : model.to_json()) + "\n");
    return 0;
  }
  const RankingModel& state = model.state();
  const Catalogue& catalogue = *state.catalogue;
  print(fmt::format(
      "model: two towers of width {}, trained on {} of {} with {}\ntables: {}\n",
      state.vectors.items.columns, counted(catalogue.histories.items.size(), "interaction"),
      counted(catalogue.users.size(), "user"), counted(catalogue.items.size(), "item"),
      to_string(state.vectors.items.type())));
  print("training: " + counted(state.training.steps, "step"));
  if (const Metrics& validation = state.training.validation; !validation.others.empty()) {
    print(fmt::format("; validation recall@{0} {1:.4f} ndcg@{0} {2:.4f}", kValidationTop,
                      validation.find("recall").value_or(0), validation.find("ndcg").value_or(0)));
  }
  print("\nconfig: " + escaped(model.options().to_json(), "\n") + "\n");
  return 0;
}

Command recommend_command() {
  std::vector<Flag> flags{
      {"MODEL", Takes::argument, "", "A model that `weft train --task ranking` saved"},
      {"FILE", Takes::any_arguments, "", "The users, if not all; - is standard input"},
      {"for", Takes::value, "USER", "One user"},
      {"history", Takes::values, "A,B",
       "The items of someone new, or more of --for's; oldest first"},
      spreadsheet_flag()};
  for (Flag& flag : ranking_flags("Options")) flags.push_back(std::move(flag));
  add_option_flags(flags, {"Files", "backend", "threads"});
  return {"recommend", "Write each user's best items, as CSV", flags, run_recommend};
}

}  // namespace weft::cli
