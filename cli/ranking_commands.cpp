#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/ranking/ranking_model.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

std::vector<std::string> ids_in(const Recommender& model, Source source,
                                const std::string& column) {
  const RankingModel& state = model.state();
  if (!source.read.missing) source.read.missing = state.options.read.missing;
  Notes notes;
  auto ids = read_ids(source, column, state.catalogue->ids(state.tower_of(column)), state.format,
                      model.device().threads(), notes);
  std::ranges::for_each(notes, say);
  return ids;
}

std::vector<Query> queries_of(const Arguments& arguments, const Scoring<Recommender>& opened) {
  const bool names_one = arguments.has("history") || arguments.has("for");
  require(!names_one || !arguments.has("FILE"),
          "--history and --for are about one person, so give no file of users with them");
  if (names_one) return {{arguments.text("for"), arguments.list("history")}};
  const std::string& column = opened.model.options().ranking.user;
  std::vector<Query> queries;
  for (std::string& user : arguments.has("FILE") ? ids_in(opened.model, opened.source, column)
                                                 : opened.model.ids(column))
    queries.push_back({std::move(user)});
  return queries;
}

int run_recommend(const Arguments& arguments) {
  constexpr u64 kBytesToPrint = 64 << 10;
  const auto opened = Scoring<Recommender>::open(arguments);
  const RecommendOptions options = recommend_options(arguments, opened);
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
  const RecommendSummary summary = opened.model.recommend(queries, options, write_list);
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

RecommendOptions recommend_options(const Arguments& arguments,
                                   const Scoring<Recommender>& scoring) {
  RecommendOptions options{arguments.whole("top", RecommendOptions().top),
                           arguments.has("keep-seen")};
  if (arguments.has("only")) {
    options.only =
        ids_in(scoring.model, {.paths = arguments.all("only"), .read = scoring.source.read},
               scoring.model.options().ranking.item);
  }
  return options;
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
