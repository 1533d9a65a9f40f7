#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>

#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/ranking/query_logs.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

std::optional<Source> source_of(const Arguments& arguments, const std::string& flag,
                                const ReadOptions& read) {
  if (!arguments.has(flag)) return std::nullopt;
  return Source{.paths = arguments.all(flag), .read = read};
}

std::vector<std::string> ids_in_files(const Recommender& model, const std::optional<Source>& source,
                                      const std::string& column) {
  if (!source) return {};
  Notes notes;
  auto ids = ids_in(model, *source, column, notes);
  std::ranges::for_each(notes, say);
  return ids;
}

std::vector<Query> queries_of(const Arguments& arguments, const Scoring<Recommender>& opened,
                              RecommendOptions& options) {
  const bool names_one = arguments.has("history") || arguments.has("for");
  require(!names_one || !arguments.has("FILE"),
          "--history and --for are about one person, so give no file of users with them");
  const auto source = [&](const char* flag) {
    return source_of(arguments, flag, opened.source.read);
  };
  std::optional<std::vector<Query>> named;
  if (names_one) named = {Query{arguments.text("for"), arguments.list("history")}};
  if (arguments.has("FILE")) {
    std::vector<Query>& users = named.emplace();
    for (std::string& user :
         ids_in_files(opened.model, opened.source, opened.model.options().ranking.user))
      users.push_back({std::move(user)});
  }
  Notes notes;
  auto queries =
      queries_from(opened.model, std::move(named),
                   {source("histories"), source("candidates"), source("exclude")}, options, notes);
  std::ranges::for_each(notes, say);
  return queries;
}

int run_edit(const Arguments& arguments) {
  const std::string out = arguments.text("out");
  require(!out.empty(), "name the file for the edited model with --out, which may be MODEL itself");
  const std::array edits{"retire", "retire-file", "restore", "erase", "erase-file", "no-histories"};
  require(std::ranges::any_of(edits, [&](const char* flag) { return arguments.has(flag); }),
          "name what to change, with --retire, --restore, --erase or --no-histories");
  const std::string path = arguments.text("MODEL");
  std::error_code absent;
  CommandFiles files;
  if (!std::filesystem::equivalent(path, out, absent)) files.reads({path});
  const OutputClaims claims = files.reads(arguments.all("retire-file"))
                                  .reads(arguments.all("erase-file"))
                                  .writes("the edited model", out)
                                  .claim();
  const Recommender model = Recommender::load(path, open_device("cpu"));
  const auto ids = [&](const std::string& flag, const std::string& column) {
    auto all = ids_in_files(model, source_of(arguments, flag + "-file", {}), column);
    std::ranges::move(arguments.list(flag), std::back_inserter(all));
    return all;
  };
  const RankingOptions& columns = model.options().ranking;
  Notes notes;
  const Recommender edited =
      model.edited({ids("retire", columns.item), arguments.list("restore"),
                    ids("erase", columns.user), !arguments.has("no-histories")},
                   notes);
  std::ranges::for_each(notes, say);
  edited.save(out);
  const Catalogue& now = *edited.state().catalogue;
  say(fmt::format("saved {}: erased {}, and it has {}", out,
                  counted(model.state().catalogue->users.size() - now.users.size(), "user"),
                  counted(now.retired.size(), "retired item")));
  return 0;
}

int run_recommend(const Arguments& arguments) {
  constexpr u64 kBytesToPrint = 64 << 10;
  const auto opened = Scoring<Recommender>::open(arguments);
  RecommendOptions options = recommend_options(arguments, opened);
  const std::vector<Query> queries = queries_of(arguments, opened, options);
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
  return {
      {"top", Takes::value, "K", "How many items each user gets (10)", group},
      {"keep-seen", Takes::nothing, "", "Also offer the items that a user has had", group},
      {"only", Takes::value, "FILE", "Choose among the items in this file", group},
      {"where", Takes::values, "COL=X",
       "Filter on an item's side column; also != < <= > >=", group},
      {"items", Takes::value, "FILE", "The items' columns for --where, if not the model's", group}};
}

RecommendOptions recommend_options(const Arguments& arguments,
                                   const Scoring<Recommender>& scoring) {
  RecommendOptions options{.top = arguments.whole("top", RecommendOptions().top),
                           .keep_seen = arguments.has("keep-seen"),
                           .where = arguments.all("where")};
  if (const auto only = source_of(arguments, "only", scoring.source.read))
    options.only = ids_in_files(scoring.model, only, scoring.model.options().ranking.item);
  return options;
}

Command edit_command() {
  return {"edit",
          "Retire items or erase users in a recommender, without training",
          {{"MODEL", Takes::argument, "", "A model that `weft train --task ranking` saved"},
           {"retire", Takes::values, "A,B", "Items never to offer again"},
           {"retire-file", Takes::values, "FILE", "A file of such items"},
           {"restore", Takes::values, "A,B", "Retired items to offer again"},
           {"erase", Takes::values, "A,B", "Users whose id, history, vector and side columns go"},
           {"erase-file", Takes::values, "FILE", "A file of such users"},
           {"no-histories", Takes::nothing, "", "Erase every user, in a copy for sharing"},
           {"out", Takes::value, "MODEL", "Where to save it"}},
          run_edit};
}

Command recommend_command() {
  std::vector<Flag> flags{
      {"MODEL", Takes::argument, "", "A model that `weft train --task ranking` saved"},
      {"FILE", Takes::any_arguments, "", "The users, if not all; - is standard input"},
      {"for", Takes::value, "USER", "One user"},
      {"history", Takes::values, "A,B",
       "The items of someone new, or more of --for's; oldest first"},
      {"histories", Takes::values, "FILE", "The same for many people: rows of user and item"},
      {"candidates", Takes::values, "FILE", "What each user chooses among: rows of user and item"},
      {"exclude", Takes::values, "FILE", "Items for no one, or rows of user and item"},
      spreadsheet_flag()};
  for (Flag& flag : ranking_flags("Options")) flags.push_back(std::move(flag));
  add_option_flags(flags, {"Files", "backend", "threads"});
  return {"recommend", "Write each user's best items, as CSV", flags, run_recommend};
}

}  // namespace weft::cli
