#include <algorithm>
#include <bit>

#include "weft/models/batch.h"
#include "weft/models/explain.h"
#include "weft/models/inference/held_rows.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/shuffle.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr u64 kMostBackgroundRows = 32;

Source empty_row(const std::vector<std::string>& columns) {
  const auto frame = std::make_shared<std::vector<FrameColumn>>();
  for (const std::string& name : columns) frame->push_back({name, std::vector<std::string>(1)});
  return {.frame = frame};
}

}  // namespace

/// The evaluations of one row, and what each adds to the shap_values. All rows have the same plan,
/// so a row's values do not depend on its place or its neighbours.
class ShapleyPlan {
 public:
  ShapleyPlan(u64 columns, u64 background, u64 evaluations)
      : columns_(columns), background_(background) {
    if (columns < 32 &&
        (background << columns) <= std::max(evaluations, 2 * background * columns)) {
      // The weight of a subset of s columns, for a column outside it: s! (n - s - 1)! / n!.
      weights_.push_back(1 / static_cast<double>(columns * background));
      for (u64 size = 1; size < columns; ++size)
        weights_.push_back(weights_.back() * static_cast<double>(size) /
                           static_cast<double>(columns - size));
      return;
    }
    // Each order is walked backwards too, which makes the share of any pair's interaction exact.
    const u64 pairs = std::max<u64>(evaluations / (2 * background * columns), 1) * background;
    for (u64 pair = 0; pair < pairs; ++pair) {
      std::vector<u64> order(columns);
      Shuffle(columns, 0, pair).fill(0, order);
      orders_.push_back(order);
      orders_.emplace_back(order.rbegin(), order.rend());
    }
  }

  bool is_exact() const { return orders_.empty(); }
  u64 size() const {
    return is_exact() ? background_ << columns_ : orders_.size() * (columns_ + 1);
  }

  /// Marks the columns that an evaluation takes from the background, and returns which row of it.
  u64 choose(u64 index, std::vector<char>& swapped) const {
    if (is_exact()) {
      for (u64 column = 0; column < columns_; ++column)
        swapped[column] = (index >> column & 1) != 0 ? 0 : 1;
      return index >> columns_;
    }
    const u64 walk = index / (columns_ + 1);
    const u64 own = index % (columns_ + 1);
    for (u64 place = 0; place < columns_; ++place)
      swapped[orders_[walk][place]] = place < own ? 0 : 1;
    return walk / 2 % background_;
  }

  /// Adds what the evaluation's result means for each column.
  void credit(u64 index, double value, double* shap_values) const {
    if (is_exact()) {
      const auto own = static_cast<u64>(std::popcount(index & ((u64{1} << columns_) - 1)));
      for (u64 column = 0; column < columns_; ++column)
        shap_values[column] +=
            value * ((index >> column & 1) != 0 ? weights_[own - 1] : -weights_[own]);
      return;
    }
    const std::vector<u64>& order = orders_[index / (columns_ + 1)];
    const u64 own = index % (columns_ + 1);
    value /= static_cast<double>(orders_.size());
    if (own > 0) shap_values[order[own - 1]] += value;
    if (own < columns_) shap_values[order[own]] -= value;
  }

 private:
  u64 columns_;
  u64 background_;
  std::vector<double> weights_;
  std::vector<std::vector<u64>> orders_;
};

struct Explainer::State {
  State(Model explained, const ExplainOptions& options)
      : model(std::move(explained)),
        columns(model.schema().needed_columns()),
        sample(model.schema(), kMostBackgroundRows, 0),
        background(read_background(options)),
        plan(columns.size(), background.rows, options.evaluations),
        base(model.prediction_width()) {
    const std::vector<double> predictions = model.predict(background);
    for (u64 i = 0; i < predictions.size(); ++i)
      base[i % base.size()] += predictions[i] / static_cast<double>(background.rows);
  }

  Dataset read_background(const ExplainOptions& options) {
    constexpr u64 kMostEvaluations = u64{1} << 24;
    require(options.evaluations >= 1 && options.evaluations <= kMostEvaluations,
            "--evaluations must be from 1 to {}, not {}", kMostEvaluations, options.evaluations);
    Threads& threads = model.device().threads();
    if (const Dataset& own = model.description().background; !options.background && own.rows > 0)
      return with_derived_inputs(own, model.schema().state(), threads);
    encode_chunks(options.background ? *options.background : empty_row(columns), model.schema(), {},
                  threads, [&](const EncodedChunk& chunk) { sample.offer(chunk.data); });
    Dataset rows = sample.rows();
    if (rows.rows == 0) fail(ErrorCode::bad_input, "the background has no rows");
    return rows;
  }

  Model model;
  std::vector<std::string> columns;
  RowSample sample;
  Dataset background;
  ShapleyPlan plan;
  std::vector<double> base;
};

Explainer::Explainer(Model model, const ExplainOptions& options)
    : state_(std::make_shared<State>(std::move(model), options)) {}

const std::vector<std::string>& Explainer::columns() const { return state_->columns; }
const std::vector<double>& Explainer::base() const { return state_->base; }
bool Explainer::is_exact() const { return state_->plan.is_exact(); }

void Explainer::explain(const Dataset& given,
                        const std::function<void(u64, std::span<const double>)>& take) const {
  const State& state = *state_;
  const Dataset rows =
      completed_for(state.model.schema().state(), given, state.model.device().threads());
  const InputShape& shape = state.model.schema().shape();
  const u64 singles = state.background.ids.size() / state.background.rows;
  require(rows.ids.size() == rows.rows * singles &&
              rows.bags.size() == state.background.bags.size() &&
              rows.numbers.size() == rows.rows * shape.numbers,
          "explain: the rows were not encoded with the model's schema");
  const u64 columns = state.columns.size();
  const u64 width = state.base.size();
  const u64 size = state.plan.size();
  const u64 total = checked_product(rows.rows, size);
  u64 row_size = singles + shape.numbers + width;
  for (const u64 longest_bag : BatchCapacity::of(rows, 1).bag_ids) row_size += longest_bag;
  const u64 at_once = std::clamp<u64>((u64{1} << 20) / row_size, 32, 16384);
  std::vector<char> swapped(columns);
  std::vector<double> shap_values(width * columns);
  for (u64 first = 0; first < total; first += at_once) {
    const u64 end = std::min(total, first + at_once);
    HeldRows mixed(state.model.schema());
    for (u64 index = first; index < end; ++index) {
      const u64 other = state.plan.choose(index % size, swapped);
      mixed.add_mixed({rows, index / size}, {state.background, other}, swapped);
    }
    mixed.derive(state.model.device().threads());
    const std::vector<double> predictions = state.model.predict(mixed.view());
    for (u64 index = first; index < end; ++index) {
      // Taking the base away changes no SHAP value, and keeps a large offset from costing digits.
      for (u64 value = 0; value < width; ++value) {
        state.plan.credit(index % size,
                          predictions[(index - first) * width + value] - state.base[value],
                          &shap_values[value * columns]);
      }
      if (index % size + 1 < size) continue;
      take(index / size, shap_values);
      std::ranges::fill(shap_values, 0);
    }
  }
}

std::vector<double> Explainer::explain(const Dataset& rows) const {
  std::vector<double> all;
  explain(rows, [&](u64, std::span<const double> shap_values) {
    all.insert(all.end(), shap_values.begin(), shap_values.end());
  });
  return all;
}

std::vector<double> Explainer::explain(const Source& source) const {
  std::vector<double> all;
  encode_chunks(source, state_->model.schema(), {}, state_->model.device().threads(),
                [&](const EncodedChunk& chunk) {
                  const std::vector<double> shap_values = explain(chunk.data);
                  all.insert(all.end(), shap_values.begin(), shap_values.end());
                });
  return all;
}

}  // namespace weft
