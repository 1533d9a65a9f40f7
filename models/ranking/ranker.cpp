#include "weft/models/ranking/ranker.h"

#include <algorithm>
#include <cmath>

#include "weft/ops/ranking/top_k.h"
#include "weft/support/fail.h"
#include "weft/support/interrupt.h"
#include "weft/support/mapped_file.h"

namespace weft {
namespace {

template <class Element>
Tensor uploaded(Device& device, const std::vector<Element>& values, u64 rows = 1) {
  Tensor tensor = make_tensor(device, rows, values.size() / rows);
  upload(device, tensor, values.data());
  return tensor;
}

class Ranker {
 public:
  Ranker(const RankingModel& model, const RankOptions& options)
      : model_(model),
        options_(options),
        seen_(options.seen != nullptr ? *options.seen : model.catalogue->histories),
        offered_(options.only ? options.only->size() : model.vectors.items.rows),
        k_(std::min(options.top, offered_)) {}

  /// Enough to keep a device busy, and a few megabytes of results.
  u64 batch_size() const { return std::clamp<u64>((u64{1} << 19) / std::max<u64>(k_, 1), 1, 8192); }

  void rank_batch(std::span<const Ask> asks, u64 first, TakeRanking take) {
    std::vector<const Ask*> searched;
    for (const Ask& ask : asks) {
      if (is_searched(ask) && !ask.candidates) searched.push_back(&ask);
    }
    const Found shared = searched.empty() ? Found() : search(searched);
    u64 next = 0;
    for (const Ask& ask : asks) {
      if (!is_searched(ask)) {
        offer_popular(ask, first++, take);
      } else if (ask.candidates) {
        search({&ask}).hand_over(0, first++, take);
      } else {
        shared.hand_over(next++, first++, take);
      }
    }
  }

 private:
  struct Found {
    u64 k = 0;
    std::vector<u32> best;
    std::vector<float> scores;

    void hand_over(u64 row, u64 ask, TakeRanking take) const {
      const u32* const items = &best[row * k];
      take(ask, {items, std::find(items, items + k, kNoItem)}, &scores[row * k]);
    }
  };

  u64 k_of(const Ask& ask) const {
    return ask.candidates ? std::min<u64>(k_, ask.candidates->size()) : k_;
  }
  bool is_searched(const Ask& ask) const {
    return !options_.by_popularity && !ask.is_unknown() && k_of(ask) > 0;
  }

  std::vector<u32> skipped_by(const Ask& ask) const {
    std::vector<u32> items = ask.excluded;
    if (!options_.keep_seen) items.insert(items.end(), ask.history.begin(), ask.history.end());
    if (!options_.keep_seen && ask.user != IdList::kAbsent) {
      const auto seen = seen_.items_of(ask.user);
      items.insert(items.end(), seen.begin(), seen.end());
    }
    std::ranges::sort(items);
    return items;
  }

  void offer_popular(const Ask& ask, u64 index, TakeRanking take) const {
    const std::vector<u32> skipped = skipped_by(ask);
    std::vector<u32> items;
    std::vector<float> shares;
    const std::optional<std::vector<u32>>& only = ask.candidates ? ask.candidates : options_.only;
    for (u32 place = 0; place < (only ? only->size() : offered_) && items.size() < k_; ++place) {
      const u32 item = only ? (*only)[place] : place;
      if (std::ranges::binary_search(skipped, item)) continue;
      items.push_back(item);
      shares.push_back(static_cast<float>(model_.popularity[item]) /
                       static_cast<float>(model_.population));
    }
    take(index, items, shares.data());
  }

  void write_query(const Ask& ask, std::span<float> query) const {
    const TowerVectors& vectors = model_.vectors;
    Device& host = *model_.host;
    const bool is_known = ask.user != IdList::kAbsent;
    if (ask.like) {
      vectors.items.read(host, *ask.like * query.size(), query);
    } else if (is_known) {
      vectors.users.read(host, ask.user * query.size(), query);
    } else {
      std::ranges::copy(vectors.new_user, query.begin());
    }
    if (!ask.history.empty()) {
      Histories all;
      if (is_known) {
        const auto items = seen_.items_of(ask.user);
        const auto weights = seen_.weights_of(ask.user);
        vectors.add_history(host, items, weights, -1, query);
        for (std::size_t i = 0; i < items.size(); ++i) all.add(items[i], weights[i]);
      }
      double total = 0;
      for (const float weight : all.weights) total += weight;
      const double usual = all.items.empty() ? 1 : total / static_cast<double>(all.items.size());
      for (const u32 item : ask.history) all.add(item, static_cast<float>(usual));
      vectors.add_history(host, all.items, all.weights, 1, query);
    }
    make_unit(query);
  }

  /// An ask with candidates of its own comes alone, and stays on the host: a launch would cost more
  /// than its few products.
  Found search(const std::vector<const Ask*>& asks) {
    const u64 width = model_.vectors.items.columns;
    std::vector<float> queries(asks.size() * width);
    std::vector<std::vector<u32>> skips(asks.size());
    model_.host->threads().run_ranges(asks.size(), 128, [&](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) {
        write_query(*asks[i], std::span(queries).subspan(i * width, width));
        skips[i] = skipped_by(*asks[i]);
      }
    });
    std::vector<u32> starts{0};
    std::vector<u32> skipped;
    for (const std::vector<u32>& own : skips) {
      skipped.insert(skipped.end(), own.begin(), own.end());
      require(skipped.size() >> 32 == 0, "a batch of users has seen 2^32 items or more");
      starts.push_back(static_cast<u32>(skipped.size()));
    }

    const std::optional<std::vector<u32>>& own = asks[0]->candidates;
    Device& device = own ? *model_.host : *model_.device;
    std::unique_lock turn(device.turn(), std::defer_lock);
    if (device.host() == nullptr) turn.lock();
    const NamedMatrix& items = own ? model_.vectors.items : model_.searched_items;
    if (!own && options_.only && !candidates_) candidates_ = uploaded(device, *options_.only);
    Search search{uploaded(device, queries, asks.size()), items.parts[0],
                  items.scales.empty() ? Tensor() : items.scales[0],
                  own ? uploaded(device, *own) : candidates_};
    if (!skipped.empty()) {
      search.skip_starts = uploaded(device, starts);
      search.skipped = uploaded(device, skipped);
    }
    const u64 k = k_of(*asks[0]);
    const Tensor best = make_tensor(device, asks.size(), k);
    const Tensor scores = make_tensor(device, asks.size(), k);
    top_k(device, search, best, scores);
    Found found{k, std::vector<u32>(best.size()), download(device, scores)};
    download(device, best, found.best.data());
    if (model_.mapping) model_.mapping->check();
    return found;
  }

  const RankingModel& model_;
  const RankOptions& options_;
  const Histories& seen_;
  u64 offered_;
  u64 k_;
  Tensor candidates_;
};

}  // namespace

void rank(const RankingModel& model, std::span<const Ask> asks, const RankOptions& options,
          TakeRanking take) {
  Ranker ranker(model, options);
  const u64 size = ranker.batch_size();
  for (u64 first = 0; first < asks.size(); first += size) {
    InterruptScope::check();
    ranker.rank_batch(asks.subspan(first, std::min<u64>(size, asks.size() - first)), first, take);
  }
}

void RankingScorer::add(std::span<const u32> items, std::span<const u32> wanted) {
  const auto gain = [](u64 place) { return 1 / std::log2(static_cast<double>(place + 2)); };
  double ideal = 0;
  for (u64 place = 0; place < std::min<u64>(top_, wanted.size()); ++place) ideal += gain(place);
  for (u64 place = 0; place < items.size(); ++place) {
    if (!std::ranges::binary_search(wanted, items[place])) continue;
    sums_.recall += 1 / static_cast<double>(wanted.size());
    sums_.ndcg += gain(place) / ideal;
  }
  offered_.insert(items.begin(), items.end());
  ++users_;
}

RankingMetrics RankingScorer::means() const {
  const auto users = static_cast<double>(users_);
  return {
      sums_.recall / users, sums_.ndcg / users,
      static_cast<double>(offered_.size()) / static_cast<double>(std::max<u64>(candidates_, 1))};
}

Metrics RankingScorer::metrics() const {
  const auto [recall, ndcg, coverage] = means();
  return {.rows = users_, .others = {{"recall", recall}, {"ndcg", ndcg}, {"coverage", coverage}}};
}

}  // namespace weft
