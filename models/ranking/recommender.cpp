#include "weft/models/recommender.h"

#include <algorithm>

#include "weft/models/ranking/ranker.h"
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

void copy_vectors(Device& host, const NamedMatrix& source, const NamedMatrix& target) {
  target.for_pieces([&](const Tensor& piece, u64 first, float* values) {
    source.read(host, first, {values, piece.size()});
    target.write(host, first, {values, piece.size()});
  });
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

RankingEvaluation Recommender::evaluate(const Source& test, const RecommendOptions& options) const {
  const Catalogue& catalogue = *model_->catalogue;
  RankingEvaluation result{.top = options.top};
  RecommendSummary& summary = result.input;
  RankOptions ranked = rank_options(*model_, options, summary);
  IdList users;
  IdList items;
  std::vector<LogRow> rows =
      read_log(test, {model_->options.ranking.user, model_->options.ranking.item}, users, items,
               model_->host->threads(), summary.notes)
          .rows;
  const auto pair_of = [](const LogRow& row) { return std::pair(row.user, row.item); };
  std::ranges::sort(rows, {}, pair_of);

  std::vector<Ask> asks(users.size());
  Histories wanted;
  u64 seen = 0;
  std::vector<u32> own;
  auto row = rows.begin();
  for (u32 user = 0; user < users.size(); ++user) {
    own.clear();
    asks[user].user = catalogue.users.find(users.text(user));
    if (asks[user].user != IdList::kAbsent) {
      const auto history = catalogue.histories.items_of(asks[user].user);
      own.assign(history.begin(), history.end());
      std::ranges::sort(own);
    }
    for (; row != rows.end() && row->user == user; ++row) {
      if (row != rows.begin() && pair_of(row[-1]) == pair_of(*row)) continue;
      wanted.add(catalogue.items.find(items.text(row->item)), 1);
      summary.unknown_items += wanted.items.back() == IdList::kAbsent ? 1 : 0;
      seen += std::ranges::binary_search(own, wanted.items.back()) ? 1 : 0;
    }
    wanted.end_user();
  }
  count_unknown_users(asks, summary);
  const auto tell_of_misses = [&](u64 count, const char* reason) {
    if (count == 0) return;
    summary.notes.push_back(fmt::format("{} of {} count as misses, since {}", count,
                                        counted(wanted.items.size(), "test interaction"), reason));
  };
  tell_of_misses(summary.unknown_items, "the model lacks the item");
  tell_of_misses(options.keep_seen ? 0 : seen, "training had them too; see --keep-seen");

  result.model = score_ranking(*model_, asks, wanted, ranked);
  ranked.by_popularity = true;
  result.popularity = score_ranking(*model_, asks, wanted, ranked);
  return result;
}

std::vector<std::string> Recommender::ids(std::string_view column) const {
  const Catalogue& catalogue = *model_->catalogue;
  const IdList& list = model_->names_users(column) ? catalogue.users : catalogue.items;
  std::vector<std::string> ids;
  ids.reserve(list.size());
  for (u32 index = 0; index < list.size(); ++index) ids.emplace_back(list.text(index));
  return ids;
}

Recommender Recommender::quantized(ElementType type) const {
  RankingModel smaller = *model_;
  const TowerVectors fresh(*smaller.host, *smaller.catalogue, smaller.vectors.items.columns, type);
  copy_vectors(*smaller.host, smaller.vectors.users, fresh.users);
  copy_vectors(*smaller.host, smaller.vectors.items, fresh.items);
  if (smaller.mapping) std::exchange(smaller.mapping, nullptr)->check();
  smaller.vectors.users = fresh.users;
  smaller.vectors.items = fresh.items;
  return Recommender(finished(std::move(smaller)));
}

}  // namespace weft
