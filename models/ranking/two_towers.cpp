#include "weft/models/ranking/two_towers.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "weft/models/shuffle.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Above 1, it keeps pushing users away from all items where the softmax alone would rest.
constexpr float kDenominatorWeight = 1.5F;
/// Hides an item's id one time in five, so that its side columns learn to stand alone.
constexpr double kItemIdDropout = 0.25;

[[noreturn]] void towers_diverged() {
  fail(ErrorCode::diverged,
       "training diverged: the loss or a vector is not finite. Lower --lr or set --clip");
}

/// For draw_negatives. An item's share of the denominators is about its share of the choices, so
/// drawing the popular ones more often lowers the noise. None is expected in a step more than once.
std::vector<u32> draw_starts(const Histories& histories, u64 items, u64 draws) {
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
  return starts;
}

float falling_rate(const TrainOptions& options, u64 step, u64 steps) {
  const double progress = static_cast<double>(step) / static_cast<double>(steps);
  const double rise = static_cast<double>(step + 1) / static_cast<double>(options.warmup + 1);
  const double fall = options.schedule == Schedule::cosine
                          ? (1 + std::cos(std::numbers::pi * progress)) / 2
                      : options.schedule == Schedule::linear ? 1 - progress
                                                             : 1;
  return static_cast<float>(std::min(rise, 1.0) * fall);
}

}  // namespace

TwoTowers::TwoTowers(Device& device, const RankingData& data, const Histories& histories,
                     const TrainOptions& complete)
    : device_(device),
      catalogue_(*data.catalogue),
      histories_(histories),
      options_(complete),
      batches_(deal_users(device, histories, complete.batch_size.value(),
                          complete.ranking.recency.value(), complete.seed)),
      drawn_items_(u64{std::ranges::max(catalogue_.histories.items)} + 1),
      negatives_(std::min(complete.ranking.negatives.value(), drawn_items_)) {
  u64 users = 0;
  u64 items = 0;
  u64 entries = 0;
  double weight = 0;
  for (const UserBatch& batch : batches_) {
    users = std::max(users, batch.user_rows.size());
    items = std::max(items, batch.item_rows.size());
    entries = std::max(entries, batch.choices.entry_items.size());
    weight += batch.weight;
  }
  gradient_scale_ = static_cast<float>(static_cast<double>(batches_.size()) / weight);
  const Random seeds(complete.seed);
  users_.emplace(
      device,
      tower_input(
          catalogue_.users, [&](u32 user) { return histories.count(user) > 0; }, data.user_side),
      complete, users, 0, seeds.bits(0));
  // Items always keep their ids, unless something else could stand in for them.
  TrainOptions of_items = complete;
  of_items.id_dropout = data.item_side ? kItemIdDropout : 0;
  items_.emplace(
      device,
      tower_input(
          catalogue_.items, [&](u32 item) { return item < drawn_items_; }, data.item_side),
      of_items, items, negatives_, seeds.bits(1));
  scratch_ = make_tensor(device, 1,
                         sampled_softmax_scratch(users, items + negatives_, negatives_, entries,
                                                 tower_width(complete)));
  const std::vector<u32> starts = draw_starts(catalogue_.histories, drawn_items_, negatives_);
  draw_starts_ = make_tensor(device, 1, starts.size());
  upload(device, draw_starts_, starts.data());
  negative_weights_ = make_tensor(device, 1, negatives_);
  losses_ = zeros(device, kMostPendingSteps, users);
  pending_.reserve(kMostPendingSteps);
  if (data.earlier) start_from(*data.earlier);
}

void TwoTowers::start_from(const RankingModel& earlier) {
  const TowerVectors& vectors = earlier.vectors;
  const Catalogue& known = *earlier.catalogue;
  const u64 width = vectors.items.columns;
  const auto carry = [&](const NamedMatrix& table, FunctionRef<void(u64, std::span<float>)> fill) {
    constexpr u64 kRowsAtOnce = 4096;
    std::vector<float> piece;
    for (u64 first = 0; first < table.rows; first += kRowsAtOnce) {
      piece.resize(std::min(kRowsAtOnce, table.rows - first) * width);
      table.read(device_, first * width, piece);
      for (u64 at = 0; at < piece.size(); at += width)
        fill(first + at / width, std::span(piece).subspan(at, width));
      table.write(device_, first * width, piece);
    }
  };
  carry(items_->id_table(), [&](u64 row, std::span<float> values) {
    const u32 item = row > 0 ? known.items.find(catalogue_.items.text(row - 1)) : IdList::kAbsent;
    if (item == IdList::kAbsent) return;
    vectors.items.read(*earlier.host, item * width, values);
    for (float& value : values) value *= vectors.item_length;
  });
  // The earlier users come first, in their order.
  carry(users_->id_table(), [&](u64 row, std::span<float> values) {
    std::ranges::copy(vectors.new_user, values.begin());
    if (row == 0 || row > known.users.size()) return;
    vectors.users.read(*earlier.host, (row - 1) * width, values);
    vectors.add_history(*earlier.host, known.histories.items_of(row - 1),
                        known.histories.weights_of(row - 1), -1, values);
  });
}

void TwoTowers::take_step(u64 step) {
  u64 index = 0;
  Shuffle(batches_.size(), options_.seed, 1 + step / batches_.size())
      .fill(step % batches_.size(), {&index, 1});
  const UserBatch& batch = batches_[index];
  const u64 users = batch.user_rows.size();
  const u64 chosen = batch.item_rows.size();
  const Random random = Random(~options_.seed).stream(step);
  const float rate = falling_rate(options_, step, total_steps());

  copy(device_, batch.user_rows, users_->rows().view(0, 1, users));
  draw_negatives(device_, draw_starts_, 1, static_cast<u32>(random.bits(0)),
                 items_->rows().view(0, 1, negatives_), negative_weights_);
  copy(device_, batch.item_rows, items_->rows().view(negatives_, 1, chosen));
  const Tensor user_vectors = users_->forward(step, users, rate);
  const Tensor item_vectors = items_->forward(step, negatives_ + chosen, rate);
  sampled_softmax(
      device_,
      {.temperature = static_cast<float>(options_.ranking.temperature.value()),
       .denominator_weight = kDenominatorWeight,
       .history_dropout = static_cast<float>(options_.dropout.value()),
       .dropout_key = static_cast<u32>(random.bits(1)),
       .gradient_scale = gradient_scale_},
      batch.choices,
      {user_vectors, item_vectors, negative_weights_, users_->gradient(), items_->gradient(),
       losses_.slice_rows(pending_.size(), 1).slice_columns(0, users), scratch_});
  users_->learn();
  items_->learn();
  pending_.push_back(&batch);
}

void TwoTowers::take_losses(StepLoss& sum) {
  const std::vector<float> losses = download(device_, losses_.slice_rows(0, pending_.size()));
  for (std::size_t step = 0; step < pending_.size(); ++step) {
    const float* const row = &losses[step * losses_.columns()];
    sum.total += std::accumulate(row, row + pending_[step]->user_rows.size(), 0.0);
    sum.weight += pending_[step]->weight;
  }
  pending_.clear();
  if (!std::isfinite(sum.total)) towers_diverged();
  users_->check_range();
  items_->check_range();
}

std::vector<NamedMatrix> TwoTowers::state() const {
  std::vector<NamedMatrix> all = users_->state("user.");
  for (NamedMatrix& matrix : items_->state("item.")) all.push_back(std::move(matrix));
  return all;
}

TowerVectors TwoTowers::vectors(Device& host, ElementType type) const {
  const u64 width = tower_width(options_);
  TowerVectors vectors(host, catalogue_, width, type);
  vectors.recency = options_.ranking.recency.value();
  double lengths = 0;
  items_->for_outputs([&](u64 first, std::span<float> outputs) {
    for (u64 at = 0; at < outputs.size(); at += width) {
      const double length = make_unit(outputs.subspan(at, width));
      if (!std::isfinite(length)) towers_diverged();
      const u64 row = first + at / width;
      if (row > 0 && row <= drawn_items_) lengths += length;
    }
    if (first == 0) return vectors.items.write(host, 0, outputs.subspan(width));
    vectors.items.write(host, (first - 1) * width, outputs);
  });
  vectors.item_length = static_cast<float>(lengths / static_cast<double>(drawn_items_));
  users_->for_outputs([&](u64 first, std::span<float> outputs) {
    if (!std::ranges::all_of(outputs, [](float x) { return std::isfinite(x); })) towers_diverged();
    if (first == 0) {
      std::copy_n(outputs.begin(), width, vectors.new_user.begin());
      outputs = outputs.subspan(width);
    }
    const u64 first_user = std::max<u64>(first, 1) - 1;
    host.threads().run_ranges(outputs.size() / width, 64, [&](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) {
        vectors.add_history(host, histories_.items_of(first_user + i),
                            histories_.weights_of(first_user + i), 1,
                            outputs.subspan(i * width, width));
      }
    });
    vectors.users.write(host, first_user * width, outputs);
  });
  return vectors;
}

}  // namespace weft
