#include "weft/models/recommender.h"

#include <algorithm>
#include <numeric>

#include "weft/models/ranking/item_filter.h"
#include "weft/models/ranking/ranker.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/report/metric_tables.h"
#include "weft/models/report/model_report.h"
#include "weft/support/atomic_file.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"
#include "weft/support/mapped_file.h"

namespace weft {
namespace {

/// The known ones among some items, rising. It adds the others to `unknown`.
std::vector<u32> known_items(const RankingModel& model, std::span<const std::string> ids,
                             u64& unknown) {
  std::vector<u32> items;
  items.reserve(ids.size());
  for (const std::string& id : ids) items.push_back(model.catalogue->items.find(id));
  unknown += std::erase(items, IdList::kAbsent);
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return items;
}

void remove_items(std::vector<u32>& items, const std::vector<u32>& unwanted) {
  std::erase_if(items, [&](u32 item) { return std::ranges::binary_search(unwanted, item); });
}

/// The rules that hold for everyone become the list of the items to search.
RankOptions rank_options(const RankingModel& model, const RecommendOptions& options,
                         RecommendSummary& summary) {
  require(options.top > 0, "--top must be at least 1");
  const Catalogue& catalogue = *model.catalogue;
  RankOptions ranked{options.top, options.keep_seen};
  if (!options.only && options.exclude.empty() && options.where.empty() &&
      catalogue.retired.empty())
    return ranked;
  std::vector<u32>& only = ranked.only.emplace();
  if (options.only) {
    only = known_items(model, *options.only, summary.unknown_candidates);
    if (only.empty()) {
      fail(ErrorCode::bad_input, "the model knows none of the {} of --only; it has ids like {}",
           counted(options.only->size(), "item"), shown(catalogue.items.text(0)));
    }
  } else {
    only.resize(catalogue.items.size());
    std::iota(only.begin(), only.end(), 0);
  }
  if (summary.unknown_candidates > 0) {
    summary.notes.push_back(
        fmt::format("left out {} of --only", counted(summary.unknown_candidates, "unknown item")));
  }
  u64 unknown = 0;
  remove_items(only, known_items(model, options.exclude, unknown));
  if (unknown > 0)
    summary.notes.push_back(fmt::format("the model lacks {} to exclude", counted(unknown, "item")));
  remove_items(only, catalogue.retired);
  for (const std::string& condition : options.where)
    model.item_filter->keep_matching(model, condition, only);
  if (only.empty()) summary.notes.emplace_back("no item passes the rules");
  return ranked;
}

Ask ask_of(const RankingModel& model, const Query& query, const RankOptions& options,
           RecommendSummary& summary) {
  Ask ask{model.catalogue->users.find(query.user)};
  for (const std::string& id : query.history)
    ask.history.push_back(model.catalogue->items.find(id));
  summary.unknown_items += std::erase(ask.history, IdList::kAbsent);
  u64 harmless = 0;
  ask.excluded = known_items(model, query.exclude, harmless);
  if (!query.candidates) return ask;
  ask.candidates = known_items(model, *query.candidates, summary.unknown_candidates);
  std::erase_if(*ask.candidates, [&](u32 item) {
    return options.only && !std::ranges::binary_search(*options.only, item);
  });
  return ask;
}

void count_unknown_users(std::span<const Ask> asks, RecommendSummary& summary) {
  summary.users = asks.size();
  summary.unknown_users = std::ranges::count_if(asks, &Ask::is_unknown);
  if (summary.unknown_users == 0) return;
  summary.notes.push_back(fmt::format("{} with no known item got the popular items",
                                      counted(summary.unknown_users, "unknown user")));
}

/// A test log, by the numbers of a model's users and items.
class TestChoices {
 public:
  TestChoices(const RankingModel& model, const Source& test, const std::string& by, Notes& notes) {
    IdList users(model.format.rules);
    IdList items = users;
    log_ = read_log(test, {model.options, model.format, /*is_test=*/true, by}, users, items,
                    model.host->threads(), notes);
    for (const std::string& id : items.texts()) known_.push_back(model.catalogue->items.find(id));
    for (const std::string& id : users.texts()) asks.push_back({model.catalogue->users.find(id)});
    std::ranges::sort(log_.rows, {},
                      [](const LogRow& row) { return std::pair(row.user, row.group); });
  }

  const Dictionary& groups() const { return log_.groups; }
  std::span<const LogRow> rows_of(u64 ask) const {
    const auto user = static_cast<u32>(ask);
    return {std::ranges::lower_bound(log_.rows, user, {}, &LogRow::user),
            std::ranges::upper_bound(log_.rows, user, {}, &LogRow::user)};
  }
  /// Their distinct items, as RankingScorer takes them.
  std::vector<u32> wanted_in(std::span<const LogRow> rows) const {
    std::vector<u32> items;
    items.reserve(rows.size());
    for (const LogRow& row : rows) items.push_back(row.item);
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
    for (u32& item : items) item = known_[item];
    std::ranges::sort(items);
    return items;
  }

  std::vector<Ask> asks;

 private:
  Log log_;
  std::vector<u32> known_;
};

void tell_of_misses(const RankingModel& model, const TestChoices& test, bool keep_seen,
                    RecommendSummary& summary) {
  u64 all = 0;
  u64 seen = 0;
  for (u64 ask = 0; ask < test.asks.size(); ++ask) {
    const std::vector<u32> wanted = test.wanted_in(test.rows_of(ask));
    all += wanted.size();
    summary.unknown_items += std::ranges::count(wanted, IdList::kAbsent);
    if (keep_seen || test.asks[ask].is_unknown()) continue;
    for (const u32 item : model.catalogue->histories.items_of(test.asks[ask].user))
      seen += std::ranges::binary_search(wanted, item) ? 1 : 0;
  }
  for (const auto& [count, reason] : {std::pair(summary.unknown_items, "the model lacks the item"),
                                      {seen, "training had them too; see --keep-seen"}}) {
    if (count == 0) continue;
    summary.notes.push_back(fmt::format("{} of {} count as misses, since {}", count,
                                        counted(all, "test interaction"), reason));
  }
}

/// One way to make lists, scored on all users and on parts of them.
struct ScoredLists {
  ScoredLists(const RankingModel& model, const TestChoices& test, RankOptions options,
              Baseline baseline)
      : all(options.top, options.only ? options.only->size() : model.vectors.items.rows),
        known_users(all),
        new_users(all),
        groups(test.groups().size(), all) {
    options.baseline = baseline;
    rank(model, test.asks, options, [&](u64 ask, std::span<const u32> items, const float*) {
      std::span<const LogRow> rows = test.rows_of(ask);
      const std::vector<u32> wanted = test.wanted_in(rows);
      const u32 user = test.asks[ask].user;
      const bool is_known = user != IdList::kAbsent && model.catalogue->histories.count(user) > 0;
      all.add(items, wanted);
      (is_known ? known_users : new_users).add(items, wanted);
      while (!groups.empty() && !rows.empty()) {
        const u64 count =
            std::ranges::upper_bound(rows, rows[0].group, {}, &LogRow::group) - rows.begin();
        groups[rows[0].group].add(items, test.wanted_in(rows.first(count)));
        rows = rows.subspan(count);
      }
    });
  }

  RankingScorer all;
  RankingScorer known_users;
  RankingScorer new_users;
  std::vector<RankingScorer> groups;
};

}  // namespace

const TrainOptions& Recommender::options() const { return model_->options; }

Device& Recommender::device() const { return *model_->device; }

RecommendSummary Recommender::recommend(
    std::span<const Query> queries, const RecommendOptions& options,
    const std::function<void(u64, std::span<const Recommendation>)>& consume) const {
  const Catalogue& catalogue = *model_->catalogue;
  RecommendSummary summary;
  const RankOptions ranked = rank_options(*model_, options, summary);
  const u64 unknown_of_only = summary.unknown_candidates;
  std::vector<Ask> asks;
  asks.reserve(queries.size());
  for (const Query& query : queries) asks.push_back(ask_of(*model_, query, ranked, summary));
  if (const u64 count = summary.unknown_candidates - unknown_of_only; count > 0)
    summary.notes.push_back(fmt::format("left out {}", counted(count, "unknown candidate")));
  if (summary.unknown_items > 0) {
    summary.notes.push_back(
        fmt::format("left {} out of the history", counted(summary.unknown_items, "unknown item")));
  }
  count_unknown_users(asks, summary);
  std::vector<Recommendation> list;
  rank(*model_, asks, ranked, [&](u64 ask, std::span<const u32> items, const float* scores) {
    list.clear();
    for (const u32 item : items) list.push_back({catalogue.items.text(item), *scores++});
    consume(ask, list);
  });
  return summary;
}

std::vector<Neighbor> Recommender::neighbors(std::string_view column, std::string_view id,
                                             const RecommendOptions& options) const {
  const u32 tower = model_->tower_of(column);
  const IdList& known = model_->catalogue->ids(tower);
  const u32 self = known.find(id);
  require(
      tower == kItemTower || (!options.only && options.exclude.empty() && options.where.empty()),
      "the rules are about items, and {} holds users", shown(column));
  // That also has the words for an unknown id.
  if (tower == kUserTower || self == IdList::kAbsent) {
    return nearest_neighbors(vector_rows(*this, column),
                             self == IdList::kAbsent ? id : known.text(self), options.top);
  }
  RecommendSummary summary;
  const Ask ask{.excluded = {self}, .like = self};
  std::vector<Neighbor> nearest;
  if (options.top == 0) return nearest;
  rank(*model_, {&ask, 1}, rank_options(*model_, options, summary),
       [&](u64, std::span<const u32> items, const float* scores) {
         for (const u32 item : items) nearest.push_back({std::string(known.text(item)), *scores++});
       });
  return nearest;
}

RankingEvaluation Recommender::evaluate(const Source& test, const RecommendOptions& options,
                                        const EvaluationOptions& details) const {
  const OutputClaims claims =
      details.report.empty()
          ? OutputClaims()
          : CommandFiles().reads(test.paths).writes("the report", details.report).claim();
  RankingEvaluation result;
  result.top = options.top;
  const RankOptions ranked = rank_options(*model_, options, result.input);
  const TestChoices choices(*model_, test, details.by, result.input.notes);
  check_group_count(choices.groups().size(), details.by);
  count_unknown_users(choices.asks, result.input);
  tell_of_misses(*model_, choices, options.keep_seen, result.input);

  const ScoredLists own(*model_, choices, ranked, Baseline::none);
  const ScoredLists popular(*model_, choices, ranked, Baseline::popular);
  std::optional<ScoredLists> trending;
  if (model_->trend) trending.emplace(*model_, choices, ranked, Baseline::trending);
  const auto set_scores = [&](RankingScores& scores, RankingScorer ScoredLists::*part) {
    scores.users = (own.*part).metrics().rows;
    if (scores.users == 0) return;
    scores.model = (own.*part).means();
    scores.popularity = (popular.*part).means();
    if (trending) scores.trending = (*trending.*part).means();
  };
  set_scores(result, &ScoredLists::all);
  set_scores(result.known_users, &ScoredLists::known_users);
  set_scores(result.new_users, &ScoredLists::new_users);
  for (u32 group = 0; group < choices.groups().size(); ++group) {
    result.groups.push_back({std::string(choices.groups().text(group)), own.groups[group].metrics(),
                             popular.groups[group].metrics()});
  }
  sort_groups(result.groups);
  if (!details.report.empty()) {
    const Evaluation all{own.all.metrics(),
                         {.notes = result.input.notes},
                         (trending ? *trending : popular).all.metrics(),
                         result.groups};
    write_text_file(details.report, ranking_report_html(all, options.top, details.by,
                                                        model_->training, trending.has_value()));
  }
  return result;
}

std::vector<std::string> Recommender::ids(std::string_view column) const {
  return model_->catalogue->ids(model_->tower_of(column)).texts();
}

Recommender Recommender::quantized(ElementType type) const {
  RankingModel smaller = *model_;
  const TowerVectors& vectors = model_->vectors;
  const Network layout = TowerVectors::layout(*smaller.catalogue, vectors.items.columns, type);
  const TowerVectors tables(layout, vectors.weights.converted(*smaller.host, layout, layout));
  smaller.vectors.weights = tables.weights;
  smaller.vectors.users = tables.users;
  smaller.vectors.items = tables.items;
  for (std::optional<KeptTower>& tower : smaller.towers) {
    if (!tower) continue;
    tower->network.store_tables_as(type);
    tower->weights = tower->weights.converted(*smaller.host, tower->network, tower->network);
  }
  if (smaller.mapping) std::exchange(smaller.mapping, nullptr)->check();
  return Recommender(finished(std::move(smaller)));
}

}  // namespace weft
