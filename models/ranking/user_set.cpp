#include "weft/models/ranking/user_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "weft/models/learner.h"
#include "weft/models/ranking/ranker.h"
#include "weft/models/shuffle.h"
#include "weft/models/step/recordings.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// How much all of a user's items count in the loss.
double user_weight(std::span<const float> weights) {
  double roots = 0;
  for (const float weight : weights) roots += std::sqrt(weight);
  return roots * std::pow(static_cast<double>(weights.size()), -kHeavyUserDiscount);
}

/// For draw_negatives. An item's share of the denominators is about its share of the choices, so
/// drawing the popular ones more often lowers the noise. None is expected in a step more than once.
Tensor draw_starts(Device& device, const Histories& histories, u64 items, u64 draws) {
  std::vector<double> shares;
  for (const u32 count : popularity_of(histories, items)) shares.push_back(std::sqrt(count));
  double rest = std::accumulate(shares.begin(), shares.end(), 0.0);
  u64 sure = 0;
  while (sure + 1 < draws && shares[sure] * static_cast<double>(draws - sure) > rest)
    rest -= shares[sure++];
  const double most = rest / static_cast<double>(draws - sure);
  const double positions_in_draw = std::floor(0x1p31 / static_cast<double>(draws));
  std::vector<u32> starts{0};
  for (const double share : shares) {
    const double own = std::round(std::min(share / most, 1.0) * positions_in_draw);
    starts.push_back(starts.back() + std::max(static_cast<u32>(own), 1U));
  }
  Tensor tensor = make_tensor(device, 1, starts.size());
  upload(device, tensor, starts.data());
  return tensor;
}

}  // namespace

/// Some users with all their items, on a device.
struct UserBatch {
  Tensor user_rows;  ///< Of the towers' inputs, as u32.
  Tensor item_rows;  ///< Distinct.
  Choices choices;
  double weight = 0;  ///< The sum of the target weights.
};

/// A UserBatch in host memory.
struct DealtUsers {
  std::vector<u32> user_rows, user_starts{0}, entry_users, entry_items;
  std::vector<float> target_weights, history_weights;
  std::vector<u32> item_rows, item_starts, item_entries;

  void add_user(const Histories& histories, u32 user, double recency) {
    const std::vector<float> shares = history_shares(histories.weights_of(user), recency);
    const double scale = user_weight(histories.weights_of(user)) /
                         std::accumulate(shares.begin(), shares.end(), 0.0);
    for (const float share : shares) {
      entry_users.push_back(static_cast<u32>(user_rows.size()));
      target_weights.push_back(static_cast<float>(share * scale));
      history_weights.push_back(share);
    }
    const auto items = histories.items_of(user);
    entry_items.insert(entry_items.end(), items.begin(), items.end());
    user_rows.push_back(user + 1);
    user_starts.push_back(static_cast<u32>(entry_items.size()));
  }

  /// Lists the distinct items, and numbers the entries' by that list.
  void group_items() {
    std::vector<u64> keys(entry_items.size());
    for (u64 entry = 0; entry < keys.size(); ++entry)
      keys[entry] = u64{entry_items[entry]} << 32 | entry;
    std::ranges::sort(keys);
    for (const u64 key : keys) {
      const auto row = static_cast<u32>(key >> 32) + 1;
      if (item_rows.empty() || item_rows.back() != row) {
        item_rows.push_back(row);
        item_starts.push_back(static_cast<u32>(item_entries.size()));
      }
      item_entries.push_back(static_cast<u32>(key));
      entry_items[item_entries.back()] = static_cast<u32>(item_rows.size() - 1);
    }
    item_starts.push_back(static_cast<u32>(item_entries.size()));
  }

  UserBatch upload_to(Device& device) const {
    const u64 words = 2 * (user_starts.size() + item_starts.size()) + 5 * entry_items.size();
    const Tensor all = make_tensor(device, 1, words);
    u64 used = 0;
    const auto put = [&](const auto& values) {
      Tensor part = all.view(std::exchange(used, used + values.size()), 1, values.size());
      upload(device, part, values.data());
      return part;
    };
    return {put(user_rows),
            put(item_rows),
            {put(user_starts), put(entry_users), put(entry_items), put(target_weights),
             put(history_weights), put(item_starts), put(item_entries)},
            std::accumulate(target_weights.begin(), target_weights.end(), 0.0)};
  }
};

SampledSoftmax::SampledSoftmax(const TrainOptions& complete)
    : settings_{
          .temperature = static_cast<float>(complete.ranking.temperature.value()),
          // Above 1, it keeps pushing users from all items where the softmax alone would rest.
          .denominator_weight = 1.5F,
          .history_dropout = static_cast<float>(complete.dropout.value())} {}

void SampledSoftmax::queue_loss(std::span<Workspace* const> towers, const Tensor& history) const {
  Workspace& users = *towers[kUserTower];
  Workspace& items = *towers[kItemTower];
  const auto& labels = *std::any_cast<const SoftmaxLabels*>(users.batch().labels);
  const Value user = users.network().output();
  const Value item = items.network().output();
  sampled_softmax(users.device(), settings_, labels.choices,
                  {users.value(user), items.value(item), labels.negative_weights,
                   users.gradient(user), items.gradient(item), users.batch().loss_control(),
                   labels.dropout_key, history, labels.scratch});
}

class UserSet::Batches final : public BatchSource {
 public:
  Batches(const UserSet& set, Device& device, std::span<Batch* const> batches,
          std::vector<BatchSettings> settings, Work work)
      : set_(set),
        device_(device),
        work_(std::move(work)),
        is_recorded_(!settings[kUserTower].on_host),
        recordings_(device),
        keys_(make_tensor(device, 1, 2)),
        draw_starts_(
            draw_starts(device, set.data_.catalogue->histories, set.drawn_items_, set.negatives_)),
        labels_{.negative_weights = make_tensor(device, 1, set.negatives_),
                .dropout_key = keys_.view(1, 1, 1),
                .scratch = make_tensor(
                    device, 1,
                    sampled_softmax_scratch(batches[kUserTower]->capacity().samples,
                                            batches[kItemTower]->capacity().samples, set.negatives_,
                                            set.most_entries_, tower_width(set.options_)))},
        total_weights_(Learner::kMostPendingSteps) {
    deal(settings[kUserTower].share);
    // An item's id is hidden one time in five, so that any side columns learn to stand alone.
    settings[kItemTower].id_dropout = set.data_.sides[kItemTower] ? 0.25F : 0;
    for (const u32 tower : {kUserTower, kItemTower}) {
      rows_[tower] = zeros(device, 1, batches[tower]->capacity().samples);
      settings[tower].listed_rows = rows_[tower];
      settings[tower].share = {};
      towers_[tower] =
          make_batch_source(device, *batches[tower], set.rows_[tower], settings[tower], [] {});
    }
    batches[kUserTower]->labels = &std::as_const(labels_);
  }

  u64 add(const BatchRequest& request) override {
    // Each batch has its own sizes, and so its own graph.
    constexpr u64 kMostGraphs = 1024;
    const u64 seed = set_.options_.seed;
    u64 index = 0;
    Shuffle(dealt_.size(), seed, 1 + request.epoch).fill(request.step % dealt_.size(), {&index, 1});
    const u64 users = dealt_[index].user_rows.size();
    const u64 items = users > 0 ? set_.negatives_ + dealt_[index].item_rows.size() : 0;
    const Random random = Random(~seed).stream(request.step);
    const std::array keys{static_cast<u32>(random.bits(0)), static_cast<u32>(random.bits(1))};
    upload(device_, keys_, keys.data());
    towers_[kUserTower]->add({.step = request.step, .count = users, .controls = request.controls});
    towers_[kItemTower]->add({.step = request.step, .count = items, .controls = request.controls});
    total_weights_.at(request.controls.loss.history_row) = dealt_[index].weight;
    if (is_recorded_ && index < kMostGraphs) {
      recordings_.run(index, [this, index] { queue(dealt_[index]); });
    } else {
      queue(dealt_[index]);
    }
    return users;
  }

  void read_total_weights(std::span<double> totals) override {
    std::copy_n(total_weights_.begin(), totals.size(), totals.begin());
  }

 private:
  void deal(BatchShare share) {
    std::vector<DealtUsers> wave;
    for (u64 first = 0; first < set_.batch_count(); first += wave.size()) {
      wave.assign(std::min<u64>(device_.threads().count(), set_.batch_count() - first), {});
      device_.threads().run(wave.size(), [&](u64 index) {
        const std::vector<u32> users = set_.dealt(first + index);
        const SampleRange own = share.of(users.size());
        for (const u32 user : std::span(users).subspan(own.first, own.count))
          wave[index].add_user(set_.histories_, user, set_.options_.ranking.recency.value());
        wave[index].group_items();
      });
      for (const DealtUsers& users : wave) dealt_.push_back(users.upload_to(device_));
    }
  }

  void queue(const UserBatch& batch) {
    const Tensor& items = rows_[kItemTower];
    if (batch.user_rows.size() > 0) {
      copy(device_, batch.user_rows, rows_[kUserTower].view(0, 1, batch.user_rows.size()));
      draw_negatives(device_, draw_starts_, 1, keys_.view(0, 1, 1),
                     items.view(0, 1, set_.negatives_), labels_.negative_weights);
      copy(device_, batch.item_rows, items.view(set_.negatives_, 1, batch.item_rows.size()));
    }
    labels_.choices = batch.choices;
    for (const auto& tower : towers_) tower->queue_listed();
    work_();
  }

  const UserSet& set_;
  Device& device_;
  Work work_;
  bool is_recorded_;
  Recordings recordings_;
  Tensor keys_;  ///< Of the negatives, and of the histories' dropout.
  Tensor draw_starts_;
  SoftmaxLabels labels_;
  std::vector<UserBatch> dealt_;
  std::array<Tensor, 2> rows_;
  std::array<std::unique_ptr<BatchSource>, 2> towers_;
  std::vector<double> total_weights_;
};

UserSet::UserSet(const RankingData& data, const TrainOptions& complete, bool validates,
                 std::shared_ptr<Device> device)
    : data_(data),
      histories_(validates ? data.training() : data.catalogue->histories),
      options_(complete),
      validates_(validates),
      device_(std::move(device)),
      objective_(complete),
      drawn_items_(u64{std::ranges::max(data.catalogue->histories.items)} + 1),
      negatives_(std::min(complete.ranking.negatives.value(), drawn_items_)),
      order_(histories_.users()) {
  const auto has_items = [&](u64 user) { return histories_.count(user) > 0; };
  const auto is_drawn = [&](u32 item) { return item < drawn_items_; };
  rows_ = {tower_rows(data.catalogue->users, has_items, data.sides[kUserTower]),
           tower_rows(data.catalogue->items, is_drawn, data.sides[kItemTower])};
  Shuffle(order_.size(), complete.seed, 0).fill(0, order_);
  std::erase_if(order_, std::not_fn(has_items));
  std::vector<u64> last_batch(drawn_items_, ~u64{0});
  for (u64 batch = 0; batch < batch_count(); ++batch) {
    u64 chosen = 0;
    u64 entries = 0;
    for (const u32 user : dealt(batch)) {
      entries += histories_.count(user);
      for (const u32 item : histories_.items_of(user))
        chosen += std::exchange(last_batch[item], batch) != batch ? 1 : 0;
    }
    most_chosen_ = std::max(most_chosen_, chosen);
    most_entries_ = std::max(most_entries_, entries);
  }
  require(most_entries_ >> 31 == 0, "a batch has 2^31 items or more; lower --batch-size");
}

u64 UserSet::batch_count() const { return ceil_div(order_.size(), options_.batch_size.value()); }

std::vector<u32> UserSet::dealt(u64 batch) const {
  std::vector<u32> users;
  for (u64 place = batch; place < order_.size(); place += batch_count())
    users.push_back(static_cast<u32>(order_[place]));
  return users;
}

float UserSet::gradient_scale() const {
  double weight = 0;
  for (const u64 user : order_) weight += user_weight(histories_.weights_of(user));
  return static_cast<float>(static_cast<double>(batch_count()) / weight);
}

BatchCapacity UserSet::capacity(u32 tower, u32 workers) const {
  const Dataset& rows = rows_.at(tower);
  if (tower == kUserTower)
    return BatchCapacity::of(rows, ceil_div(ceil_div(order_.size(), batch_count()), workers));
  BatchCapacity capacity = BatchCapacity::of(rows, most_chosen_);
  capacity.samples = most_chosen_ + negatives_;
  // No item is drawn more than three times.
  const std::vector<u64> drawn = BatchCapacity::of(rows, negatives_).bag_ids;
  for (std::size_t field = 0; field < drawn.size(); ++field)
    capacity.bag_ids[field] += 3 * drawn[field];
  return capacity;
}

std::unique_ptr<BatchSource> UserSet::make_source(Device& device, std::span<Batch* const> batches,
                                                  std::vector<BatchSettings> settings,
                                                  BatchSource::Work work) const {
  return std::make_unique<Batches>(*this, device, batches, std::move(settings), std::move(work));
}

RankingModel UserSet::model(const Histories& pooled, RunTower run) const {
  const std::shared_ptr<Device> host = host_beside(device_);
  const u64 width = tower_width(options_);
  const Network layout = TowerVectors::layout(*data_.catalogue, width, options_.table_precision);
  TowerVectors vectors(layout, Weights(*host, layout));
  vectors.recency = options_.ranking.recency.value();
  // Row 0 is the unknown id, which the vectors lack.
  const auto for_known = [&](u32 tower, FunctionRef<void(u64, std::span<float>)> finish) {
    const NamedMatrix& matrix = tower == kUserTower ? vectors.users : vectors.items;
    run(tower, rows_[tower], [&](u64 first, std::span<const float> outputs) {
      if (!std::ranges::all_of(outputs, [](float x) { return std::isfinite(x); }))
        fail(ErrorCode::diverged,
             "training diverged: a vector is not finite. Lower --lr or set --clip");
      if (first == 0 && tower == kUserTower)
        std::copy_n(outputs.begin(), width, vectors.new_user.begin());
      std::vector<float> known(outputs.begin() + (first == 0 ? width : 0), outputs.end());
      const u64 first_id = std::max<u64>(first, 1) - 1;
      host->threads().run_ranges(known.size() / width, 64, [&](u64 begin, u64 end) {
        for (u64 i = begin; i < end; ++i)
          finish(first_id + i, std::span(known).subspan(i * width, width));
      });
      matrix.write(*host, first_id * width, known);
    });
  };
  std::vector<double> lengths(data_.catalogue->items.size());
  for_known(kItemTower,
            [&](u64 item, std::span<float> vector) { lengths[item] = make_unit(vector); });
  vectors.item_length =
      static_cast<float>(std::accumulate(lengths.data(), lengths.data() + drawn_items_, 0.0) /
                         static_cast<double>(drawn_items_));
  for_known(kUserTower, [&](u64 user, std::span<float> vector) {
    vectors.add_history(*host, pooled.items_of(user), pooled.weights_of(user), 1, vector);
  });
  return {device_, host, options_, data_.catalogue, std::move(vectors), {}, data_.format};
}

Metrics UserSet::score(Threads& /*threads*/, RunTower run) const {
  const Histories& held_out = data_.held_out;
  std::vector<Ask> asks;
  for (u32 user = 0; user < held_out.users(); ++user) {
    if (held_out.count(user) > 0) asks.push_back({user});
  }
  RankingScorer scorer(kValidationTop, data_.catalogue->items.size());
  std::vector<u32> wanted;
  rank(*finished(model(histories_, run)), asks, {.top = kValidationTop, .seen = &histories_},
       [&](u64 ask, std::span<const u32> items, const float*) {
         const std::span<const u32> own = held_out.items_of(asks[ask].user);
         wanted.assign(own.begin(), own.end());
         std::ranges::sort(wanted);
         scorer.add(items, wanted);
       });
  return scorer.metrics();
}

}  // namespace weft
