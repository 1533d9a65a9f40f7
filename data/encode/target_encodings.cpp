#include "weft/data/encode/target_encodings.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "weft/data/encode/cell_codes.h"
#include "weft/data/encode/derived_inputs.h"
#include "weft/data/encode/target_values.h"
#include "weft/data/infer/statistics.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

constexpr u64 kEncodingFolds = 10;

/// The count, and each mean with a prior of one row.
float encoding_value(const Schema::State& state, std::span<const float> sums, u64 index) {
  const float weight = sums.empty() ? 0 : sums[0];
  if (index == 0) return weight;
  return ((sums.empty() ? 0 : sums[index]) + state.encoding_priors[index - 1]) / (weight + 1);
}

/// Goes through the training rows by key, beside the tallies that were there before.
class Tallier {
 public:
  Tallier(const Schema::State& state, const TrainingData& data, const OpenRows& rows, u64 index)
      : state_(state),
        data_(data),
        rows_(rows),
        targets_(data.train, state.encoding_classes),
        encoding_(state.encodings[index]),
        width_(state.encoding_width()),
        first_number_(state.numbers.size() + index * width_),
        values_(data.train.rows * width_) {}

  TargetEncoding tally(u64 forget_after) {
    const std::vector<u64> keyed = keyed_rows();
    const Tallies& earlier = *encoding_.tallies;
    u64 old = 0;
    const auto keep_old_below = [&](u64 key) {
      for (; old < earlier.keys.size() && earlier.keys[old] < key; ++old) {
        const std::uint8_t idle = one_run_later(earlier.idle, old);
        if (forget_after > 0 && idle >= forget_after) continue;
        add_key(earlier.keys[old], std::span(earlier.sums).subspan(old * width_, width_), idle);
      }
    };
    for (u64 begin = 0, end = 0; begin < keyed.size(); begin = end) {
      const auto key = static_cast<u32>(keyed[begin] >> 32);
      while (end < keyed.size() && keyed[end] >> 32 == key) ++end;
      keep_old_below(key);
      const std::span<const float> before = earlier.find(key, width_);
      old += before.empty() ? 0 : 1;
      tally_key(key, std::span(keyed).subspan(begin, end - begin), before);
    }
    keep_old_below(u64{1} << 32);
    if (earlier.keys.empty()) tallies_.idle.clear();

    TargetEncoding next = encoding_;
    tallies_.index_keys();
    next.tallies = std::make_shared<Tallies>(std::move(tallies_));
    if (next.knots.empty()) next.count_of_unknown = modest_count(keyed);
    for (const u64 row : unknown_rows_) values_[row * width_] = next.count_of_unknown;
    while (next.knots.size() < width_) next.knots.push_back(knots_of_value(next.knots.size()));
    const u64 stride = state_.number_count();
    for (u64 row = 0; row < data_.train.rows; ++row) {
      for (u64 i = 0; i < width_; ++i) {
        rows_.numbers[row * stride + first_number_ + i] =
            through_knots(next.knots[i], values_[row * width_ + i]);
      }
    }
    return next;
  }

 private:
  /// Each is a key above a row's number, in order. Rows with an unknown id get their means here.
  std::vector<u64> keyed_rows() {
    const CrossCoder coder(state_);
    std::vector<u64> keyed;
    keyed.reserve(data_.train.rows);
    for (u64 row = 0; row < data_.train.rows; ++row) {
      if (const auto key = coder.hash(encoding_.inputs, rows_.ids, rows_.numbers, row)) {
        keyed.push_back(*key << 32 | row);
      } else {
        unknown_rows_.push_back(row);
        for (u64 i = 0; i < width_; ++i) values_[row * width_ + i] = encoding_value(state_, {}, i);
      }
    }
    std::ranges::sort(keyed);
    return keyed;
  }

  u64 fold_of(u64 row) const {
    if (data_.places.empty()) return mix64(row + 1) % kEncodingFolds;
    return std::min(static_cast<u64>(data_.places[row] * kEncodingFolds), kEncodingFolds - 1);
  }

  void add_key(u32 key, std::span<const float> sums, std::uint8_t idle) {
    tallies_.keys.push_back(key);
    tallies_.sums.insert(tallies_.sums.end(), sums.begin(), sums.end());
    tallies_.idle.push_back(idle);
  }

  void tally_key(u32 key, std::span<const u64> keyed, std::span<const float> before) {
    using Sums = std::array<double, Schema::State::kMostEncodingWidth>;
    std::array<Sums, kEncodingFolds> folds{};
    for (const u64 entry : keyed) {
      const auto row = static_cast<u32>(entry);
      Sums& sums = folds[fold_of(row)];
      sums[0] += targets_.weight(row);
      for (u64 i = 1; i < width_; ++i) sums[i] += targets_.weight(row) * targets_.value(row, i - 1);
    }
    // Added up, since rounding would leave a trace of the own fold in a difference.
    const auto sums_without = [&](u64 own) {
      std::array<float, Schema::State::kMostEncodingWidth> sums{};
      for (u64 i = 0; i < width_; ++i) {
        double sum = before.empty() ? 0 : before[i];
        for (u64 fold = 0; fold < kEncodingFolds; ++fold) sum += fold == own ? 0 : folds[fold][i];
        sums[i] = static_cast<float>(sum);
      }
      return sums;
    };
    const auto all = sums_without(kEncodingFolds);
    add_key(key, std::span(all).first(width_), 0);
    for (const u64 entry : keyed) {
      const auto row = static_cast<u32>(entry);
      const auto others = sums_without(fold_of(row));
      float* const values = &values_[row * width_];
      for (u64 i = 0; i < width_; ++i) values[i] = encoding_value(state_, others, i);
      // A new row's count leaves out only itself, unless it is of a new group or a later time.
      if (data_.places.empty()) values[0] = all[0] - targets_.weight(row);
    }
  }

  /// In training only the rarest ids have a count of 0, but a new id may be of any kind, as a new
  /// user is. It gets the count that a fifth of the rows are below.
  float modest_count(std::span<const u64> keyed) const {
    if (keyed.empty()) return 0;
    std::vector<float> counts(keyed.size());
    for (u64 i = 0; i < keyed.size(); ++i) counts[i] = values_[static_cast<u32>(keyed[i]) * width_];
    const auto chosen = counts.begin() + static_cast<std::ptrdiff_t>(counts.size() / 5);
    std::nth_element(counts.begin(), chosen, counts.end());
    return *chosen;
  }

  std::vector<float> knots_of_value(u64 index) const {
    constexpr u64 kSampledValues = 8192;
    const u64 rows = data_.train.rows;
    std::vector<float> sample(std::min(rows, kSampledValues));
    for (u64 i = 0; i < sample.size(); ++i)
      sample[i] = values_[i * rows / sample.size() * width_ + index];
    return quantile_knots(std::move(sample));
  }

  const Schema::State& state_;
  const TrainingData& data_;
  const OpenRows& rows_;
  TargetValues targets_;
  const TargetEncoding& encoding_;
  u64 width_;
  u64 first_number_;
  std::vector<float> values_;  ///< Of each training row, before the knots.
  std::vector<u64> unknown_rows_;
  Tallies tallies_;
};

}  // namespace

void Tallies::index_keys() {
  starts.assign(keys.size() / 4 + 2, 0);
  for (const u64 key : keys) ++starts[(key * (starts.size() - 1) >> 32) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
}

std::span<const float> Tallies::find(u32 key, u64 width) const {
  const u64 run = u64{key} * (starts.size() - 1) >> 32;
  const auto end = keys.begin() + starts[run + 1];
  const auto found = std::lower_bound(keys.begin() + starts[run], end, key);
  if (found == end || *found != key) return {};
  return std::span(sums).subspan((found - keys.begin()) * width, width);
}

float encoding_input(const Schema::State& state, const TargetEncoding& encoding,
                     std::span<const float> sums, u64 index) {
  return through_knots(encoding.knots[index], encoding_value(state, sums, index));
}

float input_of_unknown(const Schema::State& state, const TargetEncoding& encoding, u64 index) {
  return index == 0 ? through_knots(encoding.knots[0], encoding.count_of_unknown)
                    : encoding_input(state, encoding, {}, index);
}

void look_up_encodings(const Schema::State& state, const CrossCoder& coder,
                       std::span<const u32> ids, std::span<float> numbers, u64 begin, u64 end) {
  const u64 stride = state.number_count();
  u64 first = state.numbers.size();
  for (const TargetEncoding& encoding : state.encodings) {
    for (u64 row = begin; row < end; ++row) {
      const auto key = coder.hash(encoding.inputs, ids, numbers, row);
      const std::span<const float> sums =
          key ? encoding.tallies->find(static_cast<u32>(*key), state.encoding_width())
              : std::span<const float>();
      for (u64 i = 0; i < state.encoding_width(); ++i) {
        numbers[row * stride + first + i] =
            key ? encoding_input(state, encoding, sums, i) : input_of_unknown(state, encoding, i);
      }
    }
    first += state.encoding_width();
  }
}

TrainingData with_target_encodings(const TrainingData& data, const std::vector<std::string>& names,
                                   u64 forget_after, Threads& threads) {
  if (names.empty() && data.schema.state().encodings.empty()) return data;
  require(data.train.rows >> 32 == 0, "--statistics takes fewer than 2^32 rows");
  Schema::State state = data.schema.state();
  if (state.encodings.empty()) {
    const TargetValues targets(data);
    state.encoding_classes = targets.classes();
    state.encoding_priors = targets.means();
  }
  for (const std::string& name : names) {
    if (std::ranges::count(state.encodings, name, &TargetEncoding::name) > 0) continue;
    state.encodings.push_back({name, inputs_named(state, split_text(name, "*"), "--statistics")});
  }
  const OpenRows rows(data.train, state, threads);
  std::vector<TargetEncoding> tallied(state.encodings.size());
  threads.run(tallied.size(), [&](u64 index) {
    InterruptScope::check();
    tallied[index] = Tallier(state, data, rows, index).tally(forget_after);
  });
  state.encodings = std::move(tallied);
  TrainingData wider = data;
  wider.train = rows.data;
  wider.validation = with_derived_inputs(data.validation, state, threads);
  wider.schema = make_schema(std::move(state));
  return wider;
}

}  // namespace weft
