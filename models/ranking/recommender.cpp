#include "weft/models/recommender.h"

#include <algorithm>

#include "weft/models/ranking/ranker.h"
#include "weft/models/report/metric_tables.h"
#include "weft/models/report/model_report.h"
#include "weft/support/atomic_file.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"
#include "weft/support/mapped_file.h"

namespace weft {
namespace {

RankOptions rank_options(const RankingModel& model, const RecommendOptions& options,
                         RecommendSummary& summary) {
  require(options.top > 0, "--top must be at least 1");
  RankOptions ranked{options.top, options.keep_seen};
  if (!options.only) return ranked;
  const IdList& items = model.catalogue->items;
  std::vector<u32>& only = ranked.only.emplace();
  for (const std::string& id : *options.only) only.push_back(items.find(id));
  summary.unknown_candidates = std::erase(only, IdList::kAbsent);
  std::ranges::sort(only);
  only.erase(std::unique(only.begin(), only.end()), only.end());
  if (only.empty()) {
    fail(ErrorCode::bad_input, "the model knows none of the {} of --only; it has ids like {}",
         counted(options.only->size(), "item"), shown(items.text(0)));
  }
  if (summary.unknown_candidates > 0) {
    summary.notes.push_back(
        fmt::format("left out {} of --only", counted(summary.unknown_candidates, "unknown item")));
  }
  return ranked;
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

/// A scorer for each group, and then one for all.
std::vector<RankingScorer> score_lists(const RankingModel& model, const TestChoices& test,
                                       const RankOptions& options) {
  const u64 candidates = options.only ? options.only->size() : model.vectors.items.rows;
  std::vector<RankingScorer> scorers(test.groups().size() + 1, {options.top, candidates});
  rank(model, test.asks, options, [&](u64 ask, std::span<const u32> items, const float*) {
    std::span<const LogRow> rows = test.rows_of(ask);
    scorers.back().add(items, test.wanted_in(rows));
    while (scorers.size() > 1 && !rows.empty()) {
      const u64 count =
          std::ranges::upper_bound(rows, rows[0].group, {}, &LogRow::group) - rows.begin();
      scorers[rows[0].group].add(items, test.wanted_in(rows.first(count)));
      rows = rows.subspan(count);
    }
  });
  return scorers;
}

}  // namespace

const TrainOptions& Recommender::options() const { return model_->options; }

Device& Recommender::device() const { return *model_->device; }

RecommendSummary Recommender::recommend(
    std::span<const Query> queries, const RecommendOptions& options,
    const std::function<void(u64, std::span<const Recommendation>)>& consume) const {
  const Catalogue& catalogue = *model_->catalogue;
  RecommendSummary summary;
  const RankOptions ranked = rank_options(*model_, options, summary);
  std::vector<Ask> asks(queries.size());
  for (std::size_t i = 0; i < asks.size(); ++i) {
    asks[i].user = catalogue.users.find(queries[i].user);
    for (const std::string& id : queries[i].history)
      asks[i].history.push_back(catalogue.items.find(id));
    summary.unknown_items += std::erase(asks[i].history, IdList::kAbsent);
  }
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

RankingEvaluation Recommender::evaluate(const Source& test, const RecommendOptions& options,
                                        const EvaluationOptions& details) const {
  const OutputClaims claims =
      details.report.empty()
          ? OutputClaims()
          : CommandFiles().reads(test.paths).writes("the report", details.report).claim();
  RankingEvaluation result{.top = options.top};
  RankOptions ranked = rank_options(*model_, options, result.input);
  const TestChoices choices(*model_, test, details.by, result.input.notes);
  check_group_count(choices.groups().size(), details.by);
  count_unknown_users(choices.asks, result.input);
  tell_of_misses(*model_, choices, options.keep_seen, result.input);

  const std::vector<RankingScorer> own = score_lists(*model_, choices, ranked);
  ranked.by_popularity = true;
  const std::vector<RankingScorer> popular = score_lists(*model_, choices, ranked);
  result.model = own.back().means();
  result.popularity = popular.back().means();
  for (u32 group = 0; group < choices.groups().size(); ++group) {
    result.groups.push_back({std::string(choices.groups().text(group)), own[group].metrics(),
                             popular[group].metrics()});
  }
  sort_groups(result.groups);
  if (!details.report.empty()) {
    const Evaluation all{own.back().metrics(),
                         {.notes = result.input.notes},
                         popular.back().metrics(),
                         result.groups};
    write_text_file(details.report,
                    ranking_report_html(all, options.top, details.by, model_->training));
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
  smaller.vectors = TowerVectors(layout, vectors.weights.converted(*smaller.host, layout, layout));
  smaller.vectors.new_user = vectors.new_user;
  smaller.vectors.item_length = vectors.item_length;
  smaller.vectors.recency = vectors.recency;
  for (std::optional<KeptTower>& tower : smaller.towers) {
    if (!tower) continue;
    tower->network.store_tables_as(type);
    tower->weights = tower->weights.converted(*smaller.host, tower->network, tower->network);
  }
  if (smaller.mapping) std::exchange(smaller.mapping, nullptr)->check();
  return Recommender(finished(std::move(smaller)));
}

}  // namespace weft
