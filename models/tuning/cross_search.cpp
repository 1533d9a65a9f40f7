#include "weft/models/tuning/cross_search.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "weft/data/encode/crosses.h"
#include "weft/runtime/random.h"

namespace weft {
namespace {

// These bound the search's time and memory, whatever the size of the data.
constexpr u64 kMostSampledRows = u64{1} << 18;
constexpr u64 kMostSampledCells = u64{1} << 22;
constexpr u64 kMostSearchedColumns = 32;
constexpr u64 kMostCrossedColumns = 3;

/// A cross must raise the log likelihood by this much, which chance does not do in a thousand
/// tries, and by this share of the loss's total curvature, so that it is worth its time.
constexpr double kLeastEvidence = 12;
constexpr double kLeastEvidenceShare = 0.002;

/// Sorts the sampled rows into groups: by one column's value, or by several.
struct Grouping {
  std::vector<u32> group_of;
  u64 groups = 0;
};

Grouping crossed(const Grouping& a, const Grouping& b) {
  const u64 rows = a.group_of.size();
  const u64 most = std::bit_ceil(2 * rows);
  Grouping both{std::vector<u32>(rows), std::min(a.groups * b.groups, most)};
  const bool exact = a.groups * b.groups <= most;
  for (u64 row = 0; row < rows; ++row) {
    const u64 key = a.group_of[row] * b.groups + b.group_of[row];
    both.group_of[row] = static_cast<u32>(exact ? key : mix64(key) & (most - 1));
  }
  return both;
}

/// A sum of one effect for each group of each grouping, fitted by Newton steps on one grouping at a
/// time: logistic for targets of 0 and 1, least squares for regression.
class AdditiveFit {
 public:
  AdditiveFit(std::vector<float> targets, std::vector<float> weights, bool logistic)
      : targets_(std::move(targets)),
        weights_(std::move(weights)),
        logistic_(logistic),
        slopes_(targets_.size()) {
    const double mean = (std::accumulate(targets_.begin(), targets_.end(), 0.0) + 0.5) /
                        static_cast<double>(targets_.size() + 1);
    scores_.assign(targets_.size(),
                   static_cast<float>(logistic ? std::log(mean / (1 - mean)) : mean));
    linearize();
  }

  void add(const Grouping& grouping) {
    terms_.push_back({&grouping, std::vector<float>(grouping.groups)});
  }

  void refit(u64 passes) {
    for (u64 pass = 0; pass < passes; ++pass) {
      for (auto term = terms_.rbegin(); term != terms_.rend(); ++term) step(*term);
      linearize();
    }
  }

  double curvature() const {
    double total = 0;
    for (const Slope& slope : slopes_) total += slope.curvature;
    return total;
  }

  /// The log of the Bayes factor for giving each group a further effect, drawn from the best of a
  /// few normal distributions. A row's agreement with itself is left out, so that neither outliers
  /// nor groups of one row count.
  double evidence_for(const Grouping& grouping) const {
    constexpr std::array kPrecisions{2.0F, 8.0F, 32.0F};
    std::array<double, kPrecisions.size()> totals{};
    for (const Sums& sums : sums_of(grouping)) {
      if (sums.rows < 2) continue;
      const float agreement = sums.residual * sums.residual - sums.squares + sums.curvature;
      for (std::size_t i = 0; i < totals.size(); ++i) {
        totals[i] += agreement / (sums.curvature + kPrecisions[i]) -
                     std::log(1 + sums.curvature / kPrecisions[i]);
      }
    }
    return std::ranges::max(totals) / 2;
  }

 private:
  struct Slope {
    float residual;
    float curvature;
  };
  struct Sums {
    float residual = 0;
    float curvature = 0;
    float squares = 0;
    float rows = 0;
  };
  struct Effects {
    const Grouping* grouping;
    std::vector<float> values;
  };

  std::vector<Sums> sums_of(const Grouping& grouping) const {
    std::vector<Sums> all(grouping.groups);
    for (std::size_t row = 0; row < slopes_.size(); ++row) {
      const auto [residual, curvature] = slopes_[row];
      Sums& sums = all[grouping.group_of[row]];
      sums = {sums.residual + residual, sums.curvature + curvature,
              sums.squares + residual * residual, sums.rows + 1};
    }
    return all;
  }

  void step(Effects& effects) {
    constexpr float kPrecision = 8;
    constexpr float kLongestStep = 1.5F;
    std::vector<float> steps;
    for (const Sums& sums : sums_of(*effects.grouping)) {
      float& effect = effects.values[steps.size()];
      steps.push_back(
          std::clamp((sums.residual - kPrecision * effect) / (sums.curvature + kPrecision),
                     -kLongestStep, kLongestStep));
      effect += steps.back();
    }
    for (std::size_t row = 0; row < slopes_.size(); ++row) {
      const float change = steps[effects.grouping->group_of[row]];
      scores_[row] += change * unit_;
      slopes_[row].residual -= slopes_[row].curvature * change;
    }
  }

  void linearize() {
    if (!logistic_) return linearize_squares();
    for (std::size_t row = 0; row < slopes_.size(); ++row) {
      const float p = 1 / (1 + std::exp(-scores_[row]));
      slopes_[row] = {weights_[row] * (targets_[row] - p), weights_[row] * p * (1 - p)};
    }
  }

  /// Errors are measured in deviations, and a far one counts as a few.
  void linearize_squares() {
    constexpr float kFarthest = 4;
    constexpr double kLeastVariance = 0.01;
    double squares = 0;
    for (std::size_t row = 0; row < slopes_.size(); ++row)
      squares += (targets_[row] - scores_[row]) * (targets_[row] - scores_[row]);
    unit_ = static_cast<float>(
        std::sqrt(std::max(squares / static_cast<double>(slopes_.size()), kLeastVariance)));
    for (std::size_t row = 0; row < slopes_.size(); ++row) {
      const float error = std::clamp((targets_[row] - scores_[row]) / unit_, -kFarthest, kFarthest);
      slopes_[row] = {weights_[row] * error, weights_[row]};
    }
  }

  std::vector<float> targets_;
  std::vector<float> weights_;
  bool logistic_;
  float unit_ = 1;  ///< Of an effect.
  std::vector<float> scores_;
  std::vector<Slope> slopes_;
  std::vector<Effects> terms_;
};

/// One row from each of `count` equal runs.
std::vector<u64> sampled_rows(u64 rows, u64 count) {
  std::vector<u64> sample(count);
  for (u64 i = 0; i < count; ++i) sample[i] = i * rows / count + mix64(i) % (rows / count);
  return sample;
}

/// Of many classes, the commonest stands against the others.
AdditiveFit fit_for(const TrainingData& data, const std::vector<u64>& sample) {
  std::vector<float> targets;
  std::vector<float> weights;
  for (const u64 row : sample) {
    targets.push_back(data.train.targets[row]);
    weights.push_back(data.train.weights.empty() ? 1 : data.train.weights[row]);
  }
  const bool has_classes = data.schema.task() != Task::regression;
  if (has_classes) {
    std::vector<u64> counts(data.schema.classes().size());
    for (const float target : targets) ++counts.at(static_cast<u64>(target));
    const auto commonest = static_cast<float>(std::ranges::max_element(counts) - counts.begin());
    for (float& target : targets) target = target == commonest ? 1 : 0;
  }
  return {std::move(targets), std::move(weights), has_classes};
}

class CrossSearch {
 public:
  CrossSearch(const TrainingData& data, const std::vector<Crossable>& crossables,
              const std::vector<u64>& sample, Threads& threads)
      : threads_(threads), fit_(fit_for(data, sample)), columns_(crossables.size()) {
    const Schema::State& state = data.schema.state();
    const CrossCoder coder(state);
    threads.run(columns_.size(), [&](u64 index) {
      const CrossInput input = crossables[index].input;
      Column& column = columns_[index];
      column.name = crossables[index].name;
      // Ids are folded into a range that the sample could fill.
      const u64 groups = column.grouping.groups =
          std::min<u64>(state.range_of(input) + 1, kMostSampledRows);
      for (const u64 row : sample) {
        const u32 value = coder.value(input, data.train.ids, data.train.numbers, row);
        column.grouping.group_of.push_back(value % groups);
      }
      column.evidence = fit_.evidence_for(column.grouping);
    });
    std::ranges::stable_sort(columns_, std::greater(), &Column::evidence);
    columns_.resize(std::min<u64>(columns_.size(), kMostSearchedColumns));
  }

  /// Takes the best candidate, refits, and looks again; what it takes may grow by a column.
  std::vector<std::string> choose(u64 most) {
    constexpr u64 kFirstPasses = 6;
    constexpr u64 kLaterPasses = 2;
    for (const Column& column : columns_) fit_.add(column.grouping);
    fit_.refit(kFirstPasses);
    const double enough = std::max(kLeastEvidence, kLeastEvidenceShare * fit_.curvature());
    for (u32 column = 0; column < columns_.size(); ++column) propose_extensions({column});

    std::vector<std::string> names;
    std::vector<Grouping> chosen;
    chosen.reserve(most);  // The fit points into it.
    while (names.size() < most) {
      keep_those_with(enough, /*at_most=*/2 * most);
      if (candidates_.empty()) break;
      const std::vector<u32> best = candidates_.front().columns;
      candidates_.erase(candidates_.begin());
      names.push_back(name_of(best));
      fit_.add(chosen.emplace_back(grouping_of(best)));
      fit_.refit(kLaterPasses);
      if (best.size() < kMostCrossedColumns) propose_extensions(best);
    }
    return names;
  }

 private:
  struct Column {
    std::string name;
    Grouping grouping;
    double evidence = 0;
  };
  struct Candidate {
    std::vector<u32> columns;  ///< Rising.
    double evidence = 0;
  };

  void propose_extensions(const std::vector<u32>& base) {
    for (u32 column = 0; column < columns_.size(); ++column) {
      if (std::ranges::count(base, column) > 0) continue;
      std::vector<u32> extended = base;
      extended.insert(std::ranges::lower_bound(extended, column), column);
      if (std::ranges::count(proposed_, extended) > 0) continue;
      proposed_.push_back(extended);
      candidates_.push_back({std::move(extended)});
    }
  }

  /// Leaves the candidates best first.
  void keep_those_with(double evidence, u64 at_most) {
    threads_.run(columns_.size(), [&](u64 index) {
      columns_[index].evidence = fit_.evidence_for(columns_[index].grouping);
    });
    threads_.run(candidates_.size(), [&](u64 index) {
      Candidate& candidate = candidates_[index];
      candidate.evidence = fit_.evidence_for(grouping_of(candidate.columns));
      // What the fit has left of a column's own effect is no credit to a cross.
      for (const u32 column : candidate.columns)
        candidate.evidence -= std::max(columns_[column].evidence, 0.0);
    });
    std::erase_if(candidates_, [&](const Candidate& one) { return !(one.evidence >= evidence); });
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::evidence);
    candidates_.resize(std::min<u64>(candidates_.size(), at_most));
  }

  Grouping grouping_of(const std::vector<u32>& columns) const {
    Grouping all = crossed(columns_[columns[0]].grouping, columns_[columns[1]].grouping);
    for (const u32 column : std::span(columns).subspan(2))
      all = crossed(all, columns_[column].grouping);
    return all;
  }

  std::string name_of(const std::vector<u32>& columns) const {
    std::string name;
    for (const u32 column : columns) name += (name.empty() ? "" : "*") + columns_[column].name;
    return name;
  }

  Threads& threads_;
  AdditiveFit fit_;
  std::vector<Column> columns_;
  std::vector<Candidate> candidates_;
  std::vector<std::vector<u32>> proposed_;
};

}  // namespace

std::vector<std::string> find_crosses(const TrainingData& data, u64 most, Threads& threads) {
  std::vector<Crossable> crossables = crossables_of(data.schema.state());
  // The config could not name these.
  std::erase_if(crossables, [](const Crossable& crossable) {
    return crossable.name.empty() || crossable.name.find_first_of("*=") != std::string::npos;
  });
  if (most == 0 || crossables.size() < 2) return {};
  const u64 rows =
      std::min({data.train.rows, kMostSampledRows, ceil_div(kMostSampledCells, crossables.size())});
  return CrossSearch(data, crossables, sampled_rows(data.train.rows, rows), threads).choose(most);
}

}  // namespace weft
