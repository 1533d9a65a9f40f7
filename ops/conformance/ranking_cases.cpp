#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/embedding/row_codec.h"
#include "weft/ops/ranking/sampled_softmax.h"
#include "weft/ops/ranking/top_k.h"

namespace weft::conformance {
namespace {

Tensor place_words(Trial& trial, const std::vector<u32>& words) {
  Tensor tensor = trial.poisoned_contiguous(1, words.size());
  trial.set_words(tensor, words.data());
  return tensor;
}

std::vector<u32> read_words(Trial& trial, const Tensor& tensor) {
  std::vector<u32> words(tensor.size());
  trial.allow_writes(tensor);
  download(trial.device(), tensor, words.data());
  return words;
}

/// The loss as its definition has it, with a vector for each user without each item.
struct SoftmaxProblem {
  static constexpr SoftmaxSettings kSettings{0.25F, 1.25F, 0.25F};
  static constexpr u32 kDropoutKey = 77;
  static constexpr float kGradientScale = 0.5F;

  u64 negatives = 0;
  Matrix users, items, negative_weights, targets, shares;
  std::vector<u32> starts, entry_items;

  double cosine(const std::vector<double>& user, u64 item) const {
    double product = 0, own = 0, other = 0;
    for (u64 j = 0; j < items.columns; ++j) {
      product += user[j] * items(item, j);
      own += user[j] * user[j];
      other += items(item, j) * items(item, j);
    }
    return product / std::sqrt(own * other);
  }

  /// Adds `sign` times an entry's part of its user's history.
  void add_entry(std::vector<double>& sum, u32 entry, double sign) const {
    const float rate = kSettings.history_dropout;
    if (mix32(mix32(kDropoutKey) + entry) >> 8 < dropout_threshold(rate)) return;
    const double* const item = &items.values[(negatives + entry_items[entry]) * items.columns];
    const double length = std::sqrt(std::inner_product(item, item + sum.size(), item, 0.0));
    for (u64 j = 0; j < sum.size(); ++j)
      sum[j] += sign * shares(0, entry) / (1 - rate) * item[j] / length;
  }

  double loss(u64 user) const {
    std::vector<double> whole(users.columns);
    for (u64 j = 0; j < whole.size(); ++j) whole[j] = users(user, j);
    for (u32 entry = starts[user]; entry < starts[user + 1]; ++entry) add_entry(whole, entry, 1);
    double sum = 0;
    for (u64 item = 0; item < negatives; ++item)
      sum += negative_weights(0, item) * std::exp(cosine(whole, item) / kSettings.temperature);
    const double denominator =
        kSettings.denominator_weight * std::log(sum / static_cast<double>(negatives));
    double total = 0;
    for (u32 entry = starts[user]; entry < starts[user + 1]; ++entry) {
      std::vector<double> without = whole;
      add_entry(without, entry, -1);
      const double own = cosine(without, negatives + entry_items[entry]);
      total += targets(0, entry) * (denominator - own / kSettings.temperature);
    }
    return total;
  }

  /// For each row of `matrix`, the slope of the whole loss along that row of `direction`.
  Matrix slopes(Matrix& matrix, const Matrix& direction) {
    constexpr double kStep = 1e-6;
    const auto move = [&](u64 row, double step) {
      for (u64 j = 0; j < matrix.columns; ++j) matrix(row, j) += step * direction(row, j);
      double total = 0;
      for (u64 user = 0; user < users.rows; ++user) total += loss(user);
      return total;
    };
    return tabulate(matrix.rows, 1, [&](u64 row, u64) {
      const double above = move(row, kStep);
      const double below = move(row, -2 * kStep);
      for (u64 j = 0; j < matrix.columns; ++j) matrix(row, j) += kStep * direction(row, j);
      return kGradientScale * (above - below) / (2 * kStep);
    });
  }
};

/// Each user chooses up to three of five items, and the first one `more` others as well.
void check_sampled_softmax(Trial& trial, u64 users, u64 negatives, u64 width, u32 more = 0) {
  constexpr u32 kChosen = 5;
  trial.begin({users, width});
  ChoiceLists lists;
  for (u32 user = 0; user < users; ++user) {
    for (u32 i = 0; i <= user % 3; ++i) lists.entry_items.push_back((user + 2 * i) % kChosen);
    // They repeat, so that these items too have many entries.
    for (u32 i = 0; user == 0 && i < more; ++i) lists.entry_items.push_back(i % 7 == 0 ? 1 : 4);
    lists.user_starts.push_back(static_cast<u32>(lists.entry_items.size()));
  }
  const u64 chosen = lists.group_items().size();
  const u64 entries = lists.entry_items.size();
  SoftmaxProblem p{negatives,
                   trial.random(users, width),
                   trial.random(negatives + chosen, width),
                   trial.random(1, negatives, 0.5F, 2),
                   trial.random(1, entries, 0.5F, 2),
                   trial.random(1, entries, 0.25F, 1),
                   lists.user_starts,
                   lists.entry_items};
  // As in training, a long history counts no more than a few items.
  for (u32 entry = 0; entry < p.starts[1]; ++entry) {
    p.targets(0, entry) /= std::bit_ceil(more);
    p.shares(0, entry) /= std::bit_ceil(more);
  }
  lists.target_weights.assign(p.targets.values.begin(), p.targets.values.end());
  lists.history_weights.assign(p.shares.values.begin(), p.shares.values.end());
  const Choices choices(trial.device(), lists, width);
  const SoftmaxTensors tensors{
      trial.place_contiguous(p.users),
      trial.place_contiguous(p.items),
      trial.place_contiguous(p.negative_weights),
      trial.poisoned_contiguous(users, width),
      trial.poisoned_contiguous(p.items.rows, width),
      place_words(trial, {std::bit_cast<u32>(SoftmaxProblem::kGradientScale), 1}),
      place_words(trial, {SoftmaxProblem::kDropoutKey}),
      trial.poisoned_contiguous(2, users),
      trial.poisoned_contiguous(1, sampled_softmax_scratch(choices, negatives, width))};
  for (const Tensor& each : {tensors.users, tensors.items, tensors.scratch})
    trial.allow_writes(each);
  sampled_softmax(trial.device(), SoftmaxProblem::kSettings, choices, tensors);

  Tolerance tolerance = trial.for_product(width + negatives);
  tolerance.limit *= 20;  // The exponential magnifies a cosine's error.
  trial.expect("losses", tensors.history.slice_rows(1, 1),
               tabulate(1, users, [&](u64, u64 user) { return p.loss(user); }), tolerance);
  const auto check_gradient = [&](const char* name, const Tensor& tensor, Matrix& matrix) {
    const Matrix direction = trial.random(matrix.rows, width);
    const Matrix gradient = trial.read(tensor);
    Matrix along(matrix.rows, 1);
    for (u64 row = 0; row < matrix.rows; ++row) {
      for (u64 j = 0; j < width; ++j) along(row, 0) += gradient(row, j) * direction(row, j);
    }
    trial.expect(name, along, p.slopes(matrix, direction), tolerance);
  };
  check_gradient("the users' gradient", tensors.user_gradient, p.users);
  check_gradient("the items' gradient", tensors.item_gradient, p.items);
}

void check_draws(Trial& trial) {
  trial.begin("shares of 4, 0, 2, 1 and 1", 1);
  const Tensor rows = trial.poisoned_contiguous(1, 8);
  const Tensor weights = trial.poisoned_contiguous(1, 8);
  draw_negatives(trial.device(), place_words(trial, {0, 400, 400, 600, 700, 800}), 10,
                 place_words(trial, {3}), rows, weights);
  trial.expect_that(read_words(trial, rows) == std::vector<u32>{10, 10, 10, 10, 12, 12, 13, 14},
                    "the draws are not in proportion");
  trial.expect("weights", weights, tabulate(1, 8, [](u64, u64 i) {
                 return i < 4 ? 0.4 : i < 6 ? 0.8 : 1.6;
               }));
}

/// Small whole numbers make every score exact, and many of them equal.
void check_top_k(Trial& trial, u64 queries, u64 count, u64 width, u64 k, ElementType type) {
  trial.begin({queries, width});
  Device& device = trial.device();
  const auto whole = [&](u64, u64) { return static_cast<double>(trial.random_below(7)) - 3; };
  const Matrix asked = tabulate(queries, width, whole);
  const Matrix items = tabulate(count, width, whole);
  const Matrix scales = tabulate(
      count, 1, [&](u64 row, u64) { return type == ElementType::int8 && row % 2 == 1 ? 2 : 1; });
  Search search{trial.place_contiguous(asked),
                Tensor(device.allocate(round_up(count * width * element_bytes(type), 8)), type, 0,
                       count, width, width),
                trial.place_contiguous(scales)};
  trial.expect_that(write_rows(device, search.items, {}, 0,
                               std::vector<float>(items.values.begin(), items.values.end())),
                    "the items do not fit their type");
  const bool is_biased = count % 2 == 0;
  const Matrix biases = is_biased ? tabulate(count, 1, whole) : Matrix(count, 1);
  if (is_biased) search.biases = trial.place_contiguous(biases);
  std::vector<u32> candidates, starts{0}, skipped;
  for (u32 item = 0; item < count; ++item) {
    if (type != ElementType::fp16 || item % 3 != 1) candidates.push_back(item);
  }
  if (candidates.size() < count) search.candidates = place_words(trial, candidates);
  for (u32 query = 0; query < queries; ++query) {
    for (u32 item = query % 5; item < count; item += 5) skipped.push_back(item);
    starts.push_back(static_cast<u32>(skipped.size()));
  }
  search.skip_starts = place_words(trial, starts);
  search.skipped = place_words(trial, skipped);
  const Tensor best = trial.poisoned_contiguous(queries, k);
  const Tensor scores = trial.poisoned_contiguous(queries, k);
  top_k(device, search, best, scores);

  const Matrix all = product(asked, transposed(items));
  const std::vector<u32> found = read_words(trial, best);
  const Matrix found_scores = trial.read(scores);
  for (u64 query = 0; query < queries; ++query) {
    std::vector<std::pair<double, u32>> ranked;
    for (const u32 item : candidates) {
      if (item % 5 != query % 5)
        ranked.emplace_back(-all(query, item) * scales(item, 0) - biases(item, 0), item);
    }
    std::ranges::sort(ranked);
    ranked.resize(k, {HUGE_VAL, kNoItem});
    for (u64 i = 0; i < k; ++i) {
      trial.expect_that(
          found[query * k + i] == ranked[i].second && found_scores(query, i) == -ranked[i].first,
          "an item or its score is not the best that is left");
    }
  }
}

}  // namespace

void add_ranking_cases(Cases& cases) {
  cases.push_back({"sampled softmax", [](Trial& trial) {
                     check_sampled_softmax(trial, 4, 19, 7, 20);
                     if (trial.small()) return;
                     check_sampled_softmax(trial, 18, 33, 48);
                     check_sampled_softmax(trial, 2, 260, 5);
                     check_sampled_softmax(trial, 3, 9, 22);
                     check_sampled_softmax(trial, 3, 9, 23);
                     check_sampled_softmax(trial, 1, 1100, 2);
                     // More entries than one work-group takes.
                     check_sampled_softmax(trial, 3, 4, 260, 400);
                   }});
  cases.push_back({"negative draws", check_draws});
  cases.push_back({"top k", [](Trial& trial) {
                     check_top_k(trial, 3, 21, 5, 30, ElementType::fp32);
                     check_top_k(trial, 2, 35, 6, 4, ElementType::fp16);
                     check_top_k(trial, 2, 35, 7, 1, ElementType::int8);
                     check_top_k(trial, 2, 150, 9, 1, ElementType::fp16);
                     if (trial.small()) return;
                     check_top_k(trial, 37, 3000, 36, 20, ElementType::fp16);
                     check_top_k(trial, 2, 5000, 3, 600, ElementType::fp32);
                     check_top_k(trial, 2, 20001, 4, 3, ElementType::fp32);
                     check_top_k(trial, 70, 600, 68, 20, ElementType::fp32);
                     check_top_k(trial, 1, 9000, 16, 9, ElementType::int8);
                   }});
}

}  // namespace weft::conformance
