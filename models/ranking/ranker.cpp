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
    return options_.baseline == Baseline::none && !ask.is_unknown() && k_of(ask) > 0;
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

  /// The items that `ask` may get, from the most popular now on.
  const std::vector<u32>& trending_for(const Ask& ask, std::vector<u32>& own) {
    if (ask.candidates) {
      model_.trend.sort(own = *ask.candidates);
      return own;
    }
    if (options_.only && trending_.empty()) model_.trend.sort(trending_ = *options_.only);
    return options_.only ? trending_ : model_.trending;
  }

  void offer_popular(const Ask& ask, u64 index, TakeRanking take) {
    const std::vector<u32> skipped = skipped_by(ask);
    const bool is_of_now = model_.trend && options_.baseline != Baseline::popular;
    const std::optional<std::vector<u32>>& only = ask.candidates ? ask.candidates : options_.only;
    std::vector<u32> sorted;
    const std::vector<u32>* const order = is_of_now ? &trending_for(ask, sorted)
                                          : only    ? &*only
                                                    : nullptr;
    const u64 count = order != nullptr ? order->size() : offered_;
    std::vector<u32> items;
    std::vector<float> shares;
    for (u32 place = 0; place < count && items.size() < k_; ++place) {
      const u32 item = order != nullptr ? (*order)[place] : place;
      if (std::ranges::binary_search(skipped, item)) continue;
      items.push_back(item);
      shares.push_back(is_of_now ? model_.trend_shares[item]
                                 : static_cast<float>(model_.popularity[item]) /
                                       static_cast<float>(model_.population));
    }
    take(index, items, shares.data());
  }

  /// The vector that the model holds for `ask`, before any new history.
  void read_start(const Ask& ask, std::span<float> query) const {
    const TowerVectors& vectors = model_.vectors;
    if (ask.like) {
      vectors.items.read(*model_.host, *ask.like * query.size(), query);
    } else if (ask.user != IdList::kAbsent) {
      vectors.users.read(*model_.host, ask.user * query.size(), query);
    } else {
      std::ranges::copy(vectors.new_user, query.begin());
    }
  }

  /// With a `sign` of -1 it takes out the stored histories of the known users who have chosen more,
  /// and with 1 it adds the whole history of all who have.
  void move_histories(const std::vector<const Ask*>& asks, float sign,
                      std::span<float> queries) const {
    const u64 width = model_.vectors.items.columns;
    Histories histories;
    std::vector<u64> rows;
    for (u64 row = 0; row < asks.size(); ++row) {
      const Ask& ask = *asks[row];
      const bool is_known = ask.user != IdList::kAbsent;
      if (ask.history.empty() || (sign < 0 && !is_known)) continue;
      const u64 stored = is_known ? seen_.count(ask.user) : 0;
      double total = 0;
      for (u64 i = 0; i < stored; ++i) {
        histories.add(seen_.items_of(ask.user)[i], seen_.weights_of(ask.user)[i]);
        total += histories.weights.back();
      }
      const auto usual = static_cast<float>(stored > 0 ? total / static_cast<double>(stored) : 1);
      for (u64 i = 0; sign > 0 && i < ask.history.size(); ++i) histories.add(ask.history[i], usual);
      histories.end_user();
      rows.push_back(row);
    }
    std::vector<float> moved;
    for (const u64 row : rows) std::copy_n(&queries[row * width], width, std::back_inserter(moved));
    model_.vectors.add_histories(*model_.host, histories, 0, sign, moved);
    for (u64 i = 0; i < rows.size(); ++i)
      std::copy_n(&moved[i * width], width, &queries[rows[i] * width]);
  }

  /// An ask with candidates of its own comes alone, and stays on the host: a launch would cost more
  /// than its few products.
  Found search(const std::vector<const Ask*>& asks) {
    const u64 width = model_.vectors.items.columns;
    std::vector<float> queries(asks.size() * width);
    std::vector<std::vector<u32>> skips(asks.size());
    model_.host->threads().run_ranges(asks.size(), 128, [&](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) {
        read_start(*asks[i], std::span(queries).subspan(i * width, width));
        skips[i] = skipped_by(*asks[i]);
      }
    });
    for (const float sign : {-1.0F, 1.0F}) move_histories(asks, sign, queries);
    model_.host->threads().run_ranges(asks.size(), 128, [&](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) make_unit(std::span(queries).subspan(i * width, width));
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
    if (!asks[0]->like) search.biases = own ? model_.host_biases : model_.searched_biases;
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
  std::vector<u32> trending_;  ///< RankOptions::only in that order, once it is needed.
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
