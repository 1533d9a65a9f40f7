#include "weft/models/ranking/user_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "weft/models/learner.h"
#include "weft/models/ranking/ranker.h"
#include "weft/models/shuffle.h"
#include "weft/models/step/dataset_arrays.h"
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

/// That, divided among the items as their shares of the history are.
void append_target_weights(std::span<const float> weights, double recency,
                           std::vector<float>& all) {
  const std::vector<float> shares = history_shares(weights, recency);
  const double scale = user_weight(weights) / std::accumulate(shares.begin(), shares.end(), 0.0);
  for (const float share : shares) all.push_back(static_cast<float>(share * scale));
}

/// The item tower's row for the item before a place in a history. The unknown item comes first.
u32 row_before(std::span<const u32> items, u32 place) {
  return place > 0 ? items[place - 1] + 1 : 0;
}

void count_row(const Dataset& rows, u64 row, BatchCapacity& needed) {
  ++needed.samples;
  needed.bag_ids.resize(rows.bags.size());
  for (std::size_t field = 0; field < rows.bags.size(); ++field)
    needed.bag_ids[field] += bag_of(rows.bags[field], row).size();
}

void cover(const BatchCapacity& needed, BatchCapacity& most) {
  most.samples = std::max(most.samples, needed.samples);
  most.bag_ids.resize(needed.bag_ids.size());
  for (std::size_t field = 0; field < needed.bag_ids.size(); ++field)
    most.bag_ids[field] = std::max(most.bag_ids[field], needed.bag_ids[field]);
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
  /// For each tower, where its rows are listed. The item tower's leave out the negatives.
  std::array<SampleRange, 2> rows;
  Choices choices;
  Tensor positions;
  double weight = 0;  ///< The sum of the target weights.
};

/// A UserBatch in host memory.
struct DealtUsers {
  std::array<std::vector<u32>, 2> ids;
  ChoiceLists lists;
  std::vector<float> positions;
  std::vector<u32> previous_rows;  ///< Of the item tower.

  void add_user(const Histories& histories, u32 user, double recency) {
    std::ranges::copy(history_shares(histories.weights_of(user), recency),
                      std::back_inserter(lists.history_weights));
    append_target_weights(histories.weights_of(user), recency, lists.target_weights);
    const auto items = histories.items_of(user);
    lists.entry_items.insert(lists.entry_items.end(), items.begin(), items.end());
    lists.user_starts.push_back(static_cast<u32>(lists.entry_items.size()));
    ids[kUserTower].push_back(user);
  }

  /// To the loss, each position is a user who chose one item and has no history to pool.
  void add_window(const Histories& histories, const HistoryPart& part,
                  std::span<const float> target_weights) {
    for (u32 position = 0; position < part.count; ++position) {
      const u64 at = histories.starts[part.user] + part.first + position;
      lists.history_weights.push_back(0);
      lists.target_weights.push_back(target_weights[at]);
      lists.entry_items.push_back(histories.items[at]);
      lists.user_starts.push_back(static_cast<u32>(lists.entry_items.size()));
      ids[kUserTower].push_back(part.user);
      positions.push_back(static_cast<float>(position));
      previous_rows.push_back(row_before(histories.items_of(part.user), part.first + position));
    }
  }
};

/// A device plans many steps at once. A batch always has the same place among the plans, so that
/// one graph serves it in every epoch.
class UserSet::Batches final : public BatchSource {
 public:
  Batches(const UserSet& set, Device& device, std::span<Batch* const> batches,
          std::vector<BatchSettings> settings, Work work)
      : set_(set),
        device_(device),
        work_(std::move(work)),
        is_recorded_(!settings[kUserTower].on_host && settings[kUserTower].reader == nullptr),
        recordings_(device),
        draw_starts_(
            draw_starts(device, set.data_.catalogue->histories, set.drawn_items_, set.negatives_)),
        total_weights_(Learner::kMostPendingSteps) {
    u64 places = is_recorded_ && device.host() == nullptr
                     ? std::min(settings[kUserTower].most_at_once, set.batch_count())
                     : 1;
    const std::array<Tensor, 2> listed = deal(settings[kUserTower].share, places);
    // An item's id is hidden one time in five, so that any side columns learn to stand alone.
    settings[kItemTower].id_dropout =
        set.data_.sides[kItemTower] && set.data_.hides_item_ids ? 0.25F : 0;
    settings[kItemTower].drawn_rows = static_cast<u32>(set.negatives_);
    for (const u32 tower : {kUserTower, kItemTower}) {
      settings[tower].listed_rows = listed[tower];
      settings[tower].most_at_once = places;
      settings[tower].share = {};
      towers_[tower] =
          make_batch_source(device, *batches[tower], set.rows_[tower], settings[tower], [] {});
      places = towers_[tower]->places();
    }
    keys_.resize(places);
    device_keys_ = make_tensor(device, places, 2);
    negatives_ = listed[kItemTower].view(0, places, set.negatives_);
    negative_weights_ = make_tensor(device, places, set.negatives_);
    u64 scratch = 0;
    for (const UserBatch& batch : dealt_) {
      scratch = std::max(scratch, sampled_softmax_scratch(batch.choices, set.negatives_,
                                                          tower_width(set.options_)));
    }
    labels_.scratch = make_tensor(device, 1, scratch);
    batches[kUserTower]->labels = &labels_;
  }

  u64 add(const BatchRequest& request) override {
    const u64 seed = set_.options_.seed;
    u64 index = 0;
    Shuffle(dealt_.size(), seed, 1 + request.epoch).fill(request.step % dealt_.size(), {&index, 1});
    const u64 place = place_of(index);
    if (std::ranges::any_of(held_, [&](u64 other) { return place_of(other) == place; })) flush();
    const Random random = Random(~seed).stream(request.step);
    keys_[place] = {static_cast<u32>(random.bits(0)), static_cast<u32>(random.bits(1))};
    const UserBatch& batch = dealt_[index];
    const u64 users = batch.rows[kUserTower].count;
    for (const u32 tower : {kUserTower, kItemTower}) {
      const u64 drawn = tower == kItemTower && users > 0 ? set_.negatives_ : 0;
      towers_[tower]->add({.step = request.step,
                           .first = batch.rows[tower].first,
                           .count = drawn + batch.rows[tower].count,
                           .controls = request.controls,
                           .place = place});
    }
    total_weights_.at(request.controls.loss.history_row) = batch.weight;
    held_.push_back(index);
    if (held_.size() == keys_.size()) flush();
    return users;
  }

  void flush() override {
    // Each batch has its own sizes, and so its own graph.
    constexpr u64 kMostGraphs = 1024;
    if (held_.empty()) return;
    upload(device_, device_keys_, keys_.data());
    draw_negatives(device_, draw_starts_, 1, device_keys_.slice_columns(0, 1), negatives_,
                   negative_weights_);
    for (const auto& tower : towers_) tower->flush();
    for (const u64 index : held_) {
      if (is_recorded_ && index < kMostGraphs) {
        recordings_.run(index, [this, index] { queue(index); });
      } else {
        queue(index);
      }
    }
    held_.clear();
  }

  void read_total_weights(std::span<double> totals) override {
    std::copy_n(total_weights_.begin(), totals.size(), totals.begin());
  }

 private:
  u64 place_of(u64 batch) const { return batch % keys_.size(); }

  /// Returns each tower's rows for all batches, after room for the negatives of so many places.
  std::array<Tensor, 2> deal(BatchShare share, u64 places) {
    std::array<std::vector<u32>, 2> listed;
    listed[kItemTower].resize(places * set_.negatives_);
    std::vector<DealtUsers> wave;
    for (u64 first = 0; first < set_.batch_count(); first += wave.size()) {
      wave.assign(std::min<u64>(device_.threads().count(), set_.batch_count() - first), {});
      device_.threads().run(wave.size(), [&](u64 index) {
        const std::vector<HistoryPart> parts = set_.dealt(first + index);
        const SampleRange own = share.of(parts.size());
        for (const HistoryPart& part : std::span(parts).subspan(own.first, own.count)) {
          if (set_.target_weights_.empty()) {
            wave[index].add_user(set_.histories_, part.user, set_.options_.ranking.recency.value());
          } else {
            wave[index].add_window(set_.histories_, part, set_.target_weights_);
          }
        }
        wave[index].ids[kItemTower] = wave[index].lists.group_items();
      });
      for (const auto& [ids, lists, positions, previous_rows] : wave) {
        UserBatch& batch = dealt_.emplace_back();
        batch.choices = Choices(device_, lists, tower_width(set_.options_));
        batch.weight =
            std::accumulate(lists.target_weights.begin(), lists.target_weights.end(), 0.0);
        for (const u32 tower : {kUserTower, kItemTower}) {
          batch.rows[tower] = {listed[tower].size(), ids[tower].size()};
          // Row 0 is the unknown id's.
          for (const u32 id : ids[tower]) listed[tower].push_back(id + 1);
        }
        if (positions.empty()) continue;
        batch.positions = make_tensor(device_, positions.size(), 1);
        upload(device_, batch.positions, positions.data());
        std::ranges::copy(previous_rows, std::back_inserter(listed[kItemTower]));
        batch.rows[kItemTower].count += previous_rows.size();
      }
    }
    std::array<Tensor, 2> tensors;
    for (const u32 tower : {kUserTower, kItemTower}) {
      require((listed[tower].size() + set_.negatives_) >> 32 == 0,
              "the batches have 2^32 items or more in all; raise --batch-size");
      tensors[tower] = make_tensor(device_, 1, listed[tower].size());
      upload(device_, tensors[tower], listed[tower].data());
    }
    return tensors;
  }

  void queue(u64 batch) {
    const u64 place = place_of(batch);
    labels_.choices = dealt_[batch].choices;
    labels_.positions = dealt_[batch].positions;
    labels_.negative_weights = negative_weights_.slice_rows(place, 1);
    labels_.dropout_key = device_keys_.view(2 * place + 1, 1, 1);
    for (const auto& tower : towers_) tower->queue_listed(place);
    work_();
  }

  const UserSet& set_;
  Device& device_;
  Work work_;
  bool is_recorded_;
  Recordings recordings_;
  Tensor draw_starts_;
  SoftmaxLabels labels_;
  std::vector<UserBatch> dealt_;
  std::array<std::unique_ptr<BatchSource>, 2> towers_;
  std::vector<u64> held_;
  // For each place.
  std::vector<std::array<u32, 2>> keys_;  ///< Of the negatives, and of the histories' dropout.
  Tensor device_keys_;
  Tensor negatives_;
  Tensor negative_weights_;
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
      negatives_(std::min(complete.ranking.negatives.value(), drawn_items_)) {
  const auto has_own_row = [&](u64 user) {
    return learns_ids(kUserTower, complete) && histories_.count(user) > 0;
  };
  const auto is_drawn = [&](u32 item) { return item < drawn_items_; };
  rows_ = {tower_rows(data.catalogue->users, has_own_row, data.sides[kUserTower]),
           tower_rows(data.catalogue->items, is_drawn, data.sides[kItemTower])};
  const u64 window = complete.ranking.window.value_or(0);
  std::vector<HistoryPart> parts;
  for (u32 user = 0; user < histories_.users(); ++user) {
    // Windows are cut from the end, so that the latest items have the most before them.
    auto end = static_cast<u32>(histories_.count(user));
    for (; window > 0 && end > window; end -= window)
      parts.push_back({user, static_cast<u32>(end - window), static_cast<u32>(window)});
    parts.push_back({user, 0, end});
    if (window > 0) {
      append_target_weights(histories_.weights_of(user), complete.ranking.recency.value(),
                            target_weights_);
    }
  }
  std::vector<u64> places(parts.size());
  Shuffle(places.size(), complete.seed, 0).fill(0, places);
  for (const u64 place : places) {
    if (parts[place].count > 0) order_.push_back(parts[place]);
  }
  measure_batches();
}

void UserSet::measure_batches() {
  std::vector<u64> last_batch(drawn_items_, ~u64{0});
  for (u64 batch = 0; batch < batch_count(); ++batch) {
    u64 chosen = 0;
    u64 entries = 0;
    std::array<BatchCapacity, 2> own;
    for (const HistoryPart& part : dealt(batch)) {
      entries += part.count;
      const std::span<const u32> items = histories_.items_of(part.user);
      for (u32 place = part.first; place < part.first + part.count; ++place) {
        chosen += std::exchange(last_batch[items[place]], batch) != batch ? 1 : 0;
        if (target_weights_.empty()) continue;
        count_row(rows_[kUserTower], part.user + 1, own[kUserTower]);
        count_row(rows_[kItemTower], row_before(items, place), own[kItemTower]);
      }
    }
    most_chosen_ = std::max(most_chosen_, chosen);
    require(entries >> 31 == 0, "a batch has 2^31 items or more; lower --batch-size");
    for (const u32 tower : {kUserTower, kItemTower}) cover(own[tower], of_positions_[tower]);
  }
}

u64 UserSet::batch_count() const { return ceil_div(order_.size(), options_.batch_size.value()); }

std::vector<HistoryPart> UserSet::dealt(u64 batch) const {
  std::vector<HistoryPart> parts;
  for (u64 place = batch; place < order_.size(); place += batch_count())
    parts.push_back(order_[place]);
  return parts;
}

float UserSet::gradient_scale() const {
  double weight = 0;
  for (const HistoryPart& part : order_)
    weight += part.first == 0 ? user_weight(histories_.weights_of(part.user)) : 0;
  return static_cast<float>(static_cast<double>(batch_count()) / weight);
}

BatchCapacity UserSet::capacity(u32 tower, u32 workers) const {
  const Dataset& rows = rows_.at(tower);
  const BatchCapacity& more = of_positions_.at(tower);
  if (tower == kUserTower && more.samples > 0) return more;
  const u64 users = ceil_div(ceil_div(order_.size(), batch_count()), workers);
  BatchCapacity capacity = BatchCapacity::of(rows, tower == kUserTower ? users : most_chosen_);
  capacity.has_hot_ids = data_.sides[tower] || more.samples > 0;
  if (tower == kUserTower) return capacity;
  capacity.samples = most_chosen_ + negatives_ + more.samples;
  // No item is drawn more than three times.
  const std::vector<u64> drawn = BatchCapacity::of(rows, negatives_).bag_ids;
  for (std::size_t field = 0; field < drawn.size(); ++field)
    capacity.bag_ids[field] += 3 * drawn[field] + (more.samples > 0 ? more.bag_ids[field] : 0);
  return capacity;
}

std::unique_ptr<BatchSource> UserSet::make_source(Device& device, std::span<Batch* const> batches,
                                                  std::vector<BatchSettings> settings,
                                                  BatchSource::Work work) const {
  return std::make_unique<Batches>(*this, device, batches, std::move(settings), std::move(work));
}

RankingModel UserSet::model(const Histories& histories, const Present& present, Device& holder,
                            const Weights& weights, RunTower run) const {
  const std::shared_ptr<Device> host = host_beside(device_);
  const u64 width = tower_width(options_);
  const Network layout = TowerVectors::layout(*data_.catalogue, width, options_.table_precision);
  TowerVectors vectors(layout, Weights(*host, layout));
  vectors.recency = options_.ranking.recency.value();
  // Row 0 is the unknown id, which the vectors lack.
  const auto for_rows = [&](u32 tower, std::vector<float>& unknown,
                            FunctionRef<void(u64 first, std::span<float>)> finish) {
    const NamedMatrix& matrix = tower == kUserTower ? vectors.users : vectors.items;
    run(tower, rows_[tower], [&](u64 first, std::span<const float> outputs) {
      if (!std::ranges::all_of(outputs, [](float x) { return std::isfinite(x); }))
        fail(ErrorCode::diverged,
             "training diverged: a vector is not finite. Lower --lr or set --clip");
      if (first == 0) unknown.assign(outputs.begin(), outputs.begin() + width);
      std::vector<float> known(outputs.begin() + (first == 0 ? width : 0), outputs.end());
      const u64 first_id = std::max<u64>(first, 1) - 1;
      finish(first_id, known);
      matrix.write(*host, first_id * width, known);
    });
  };
  std::vector<float> start;
  std::vector<double> lengths(data_.catalogue->items.size());
  for_rows(kItemTower, start, [&](u64 first, std::span<float> items) {
    host->threads().run_ranges(items.size() / width, 64, [&](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i)
        lengths[first + i] = make_unit(items.subspan(i * width, width));
    });
  });
  vectors.item_length =
      static_cast<float>(std::accumulate(lengths.data(), lengths.data() + drawn_items_, 0.0) /
                         static_cast<double>(drawn_items_));

  // Outside a step, the user tower of a sequence model adds the state after a vector of zeros.
  std::vector<float> blank(width);
  if (is_sequence_model(options_)) {
    make_unit(start);
    vectors.encoder = trained_encoder(*host, options_, holder, weights.dense, start);
    blank = vectors.encoder->blank_state(*host);
  }
  const auto remove_blank = [&](std::span<float> users) {
    for (u64 at = 0; vectors.encoder && at < users.size(); ++at) users[at] -= blank[at % width];
  };
  for_rows(kUserTower, vectors.new_user, [&](u64 first, std::span<float> users) {
    remove_blank(users);
    vectors.add_histories(*host, histories, first, 1, users);
  });
  remove_blank(vectors.new_user);

  if (const double weight = options_.ranking.trend.value_or(0); present.trend && weight > 0) {
    const double temperature = options_.ranking.temperature.value();
    vectors.biases = trend_biases(
        present.trend,
        expected_shares(*host, vectors.users, vectors.items, present.users, temperature),
        popularity_of(histories, vectors.items.rows), weight, temperature);
    // This vector stands mostly for popularity. Beside a heavy trend it would drown a short
    // history.
    const auto kept = static_cast<float>(vectors.encoder ? 1 : std::pow(std::max(weight, 1.0), -3));
    for (float& value : vectors.new_user) value *= kept;
  }
  return {device_, host,         options_,     data_.catalogue, std::move(vectors),
          {},      data_.format, present.trend};
}

Metrics UserSet::score(Device& holder, const Weights& weights, RunTower run) const {
  const Histories& held_out = data_.held_out;
  std::vector<Ask> asks;
  for (u32 user = 0; user < held_out.users(); ++user) {
    if (held_out.count(user) > 0) asks.push_back({user});
  }
  RankingScorer scorer(kValidationTop, data_.catalogue->items.size());
  std::vector<u32> wanted;
  rank(*finished(model(histories_, data_.validated_present, holder, weights, run)), asks,
       {.top = kValidationTop, .seen = &histories_},
       [&](u64 ask, std::span<const u32> items, const float*) {
         const std::span<const u32> own = held_out.items_of(asks[ask].user);
         wanted.assign(own.begin(), own.end());
         std::ranges::sort(wanted);
         scorer.add(items, wanted);
       });
  return scorer.metrics();
}

}  // namespace weft
