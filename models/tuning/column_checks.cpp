#include "weft/models/tuning/column_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/date_ranges.h"
#include "weft/data/encode/target_values.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/sampled_columns.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// The mean target of each group of rows, drawn towards that of all by `prior` rows.
class GroupMeans {
 public:
  GroupMeans(const TargetValues& targets, u64 groups, double prior)
      : targets_(targets),
        width_(targets.width() + 1),
        prior_(prior),
        all_(width_),
        sums_(groups * width_) {}

  void add(u64 row, u64 group, double times = 1) {
    for (u64 i = 0; i < width_; ++i) {
      const double term = times * targets_.weight(row) * (i == 0 ? 1 : targets_.value(row, i - 1));
      all_[i] += term;
      sums_[group * width_ + i] += term;
    }
  }

  /// A row's squared error under its group's mean, and under the mean of all.
  std::pair<double, double> errors(u64 row, u64 group) const {
    std::pair<double, double> errors;
    const double* const sums = &sums_[group * width_];
    for (u64 i = 1; i < width_ && all_[0] > 0; ++i) {
      const double overall = all_[i] / all_[0];
      const double value = targets_.value(row, i - 1);
      const double mean = (sums[i] + prior_ * overall) / (sums[0] + prior_);
      errors.first += targets_.weight(row) * (value - mean) * (value - mean);
      errors.second += targets_.weight(row) * (value - overall) * (value - overall);
    }
    return errors;
  }

 private:
  const TargetValues& targets_;
  u64 width_;
  double prior_;
  std::vector<double> all_;
  std::vector<double> sums_;
};

/// Predicts each of the later periods by the part alone, from the rows before it. It lasts if that
/// beats their mean by two standard errors. `rows` are in order of time.
bool part_lasts(const TrainingData& data, const TargetValues& targets, const DateInput& part,
                const std::vector<u64>& rows) {
  constexpr u64 kPeriods = 10;
  constexpr u64 kFirstJudged = 4;
  constexpr double kPriorRows = 10;
  const CrossCoder coder(data.schema.state());
  const auto group_of = [&](u64 index) {
    return coder.value(part.input, data.train.ids, data.train.numbers, rows[index]);
  };
  GroupMeans means(targets, data.schema.state().range_of(part.input) + 1, kPriorRows);
  double total = 0;
  double squares = 0;
  for (u64 period = 0; period < kPeriods; ++period) {
    const u64 begin = period * rows.size() / kPeriods;
    const u64 end = (period + 1) * rows.size() / kPeriods;
    if (period >= kFirstJudged && begin > 0) {
      double gain = 0;
      for (u64 index = begin; index < end; ++index) {
        // A later time is taken for the last one that was seen.
        const auto [error, plain] =
            means.errors(rows[index], group_of(part.input.is_number ? begin - 1 : index));
        gain += plain - error;
      }
      total += gain;
      squares += gain * gain;
    }
    for (u64 index = begin; index < end; ++index) means.add(rows[index], group_of(index));
  }
  constexpr double kJudged = kPeriods - kFirstJudged;
  const double variance = std::max(squares - total * total / kJudged, 0.0) / (kJudged - 1);
  return total / kJudged > 2 * std::sqrt(variance / kJudged);
}

}  // namespace

std::vector<std::string> passing_date_parts(const TrainingData& data) {
  constexpr u64 kMostJudgedRows = u64{1} << 17;
  const Schema::State& state = data.schema.state();
  const std::vector<DateInput> parts = date_inputs(state);
  std::vector<std::string> names;
  if (parts.empty()) return names;
  const TargetValues targets(data);
  for (const DateInput& time : parts) {
    if (!time.input.is_number) continue;
    const std::vector<float>& range = state.columns[time.column].range;
    // Times of day have no date to run on.
    if (state.columns[time.column].first_day == 0 && range.front() >= 0 && range.back() < 1)
      continue;
    std::vector<u64> rows =
        sampled_rows(data.train.rows, std::min(data.train.rows, kMostJudgedRows));
    std::ranges::stable_sort(rows, {}, [&](u64 row) {
      return data.train.numbers[row * state.number_count() + time.input.index];
    });
    // A cycle that has come round says the same in the next. An exact time would then take the
    // credit for the seasons.
    const float days = range.back() - range.front();
    const bool has_seasons = !follows_earlier_release(data.schema) && days > 350;
    for (const DateInput& part : parts) {
      const bool recurs = (part.part == ValuePart::hour && days > 3) ||
                          (part.part == ValuePart::weekday && days > 3 * 7) ||
                          (part.part == ValuePart::month && days > 3 * 365) ||
                          (part.part != ValuePart::whole && has_seasons);
      if (part.column == time.column && !recurs &&
          (has_seasons || !part_lasts(data, targets, part, rows)))
        names.push_back(part.name);
    }
  }
  return names;
}

std::vector<std::string> give_away_warnings(const TrainingData& data, Threads& threads) {
  constexpr u64 kLeastRows = 100;
  constexpr u64 kMostRows = u64{1} << 13;
  constexpr double kTellingShare = 0.97;
  if (data.train.rows < kLeastRows) return {};
  const Schema::State& state = data.schema.state();
  const std::vector<u64> rows = sampled_rows(data.train.rows, std::min(data.train.rows, kMostRows));
  const std::vector<Crossable> columns = crossables_of(state);
  if (columns.size() < 2) return {};
  const TargetValues targets(data);
  const CrossCoder coder(state);
  const u64 bins = std::min<u64>(rows.size() / 8, 512);
  std::vector<double> explained(columns.size());
  threads.run(columns.size(), [&](u64 index) {
    const CrossInput input = columns[index].input;
    const u64 groups =
        input.is_number ? bins + 1 : std::min(state.range_of(input) + 1, 8 * kMostRows);
    const auto group_of = [&](u64 row) -> u64 {
      if (!input.is_number) return coder.value(input, data.train.ids, {}, row) % groups;
      return (data.train.numbers[row * state.number_count() + input.index] + 1) / 2 * bins;
    };
    GroupMeans means(targets, groups, /*prior=*/0.01);
    for (const u64 row : rows) means.add(row, group_of(row));
    double left = 0;
    double whole = 0;
    for (const u64 row : rows) {
      means.add(row, group_of(row), -1);
      const auto [error, plain] = means.errors(row, group_of(row));
      means.add(row, group_of(row));
      left += error;
      whole += plain;
    }
    explained[index] = whole > 0 ? 1 - left / whole : 0;
  });
  std::vector<std::string> warnings;
  for (u64 index = 0; index < columns.size(); ++index) {
    if (explained[index] < kTellingShare) continue;
    warnings.push_back(fmt::format(
        "warning: column {} alone explains {:.0f}% of the target's variance; if it is not known "
        "when a prediction is needed, give it to --ignore",
        shown(columns[index].name), std::floor(100 * explained[index] + 0.01)));
  }
  return warnings;
}

}  // namespace weft
