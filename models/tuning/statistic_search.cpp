#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "weft/data/encode/target_values.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/input_search.h"
#include "weft/models/tuning/sampled_columns.h"
#include "weft/support/text.h"

namespace weft {
namespace {

std::vector<u32> group_sizes(const Grouping& grouping) {
  std::vector<u32> sizes(grouping.groups);
  for (const u32 group : grouping.group_of) ++sizes[group];
  return sizes;
}

/// Groups rows by the size of their group, in steps of √2.
Grouping by_count(Grouping grouping) {
  constexpr u64 kSteps = 64;
  std::vector<u32> steps = group_sizes(grouping);
  for (u32& size : steps) size = size < 2 ? 0 : static_cast<u32>(2 * std::log2(size));
  for (u32& group : grouping.group_of) group = steps[group];
  grouping.groups = kSteps;
  return grouping;
}

class StatisticSearch {
 public:
  StatisticSearch(const TrainingData& data, u64 value, Threads& threads)
      : state_(data.schema.state()),
        is_earlier_(follows_earlier_release(data.schema)),
        evidence_of_bins_(is_earlier_ || TargetValues(data).has_class() ? kLeastEvidence
                                                                        : 2 * kLeastEvidence),
        threads_(threads),
        sample_(data, value, threads) {
    sample_.fit().count_faint_effects();
    sample_.weigh_leftovers();
  }

  std::vector<std::string> choose(u64 most) {
    constexpr u64 kMostColumns = 5;
    constexpr u64 kExtended = 2;
    std::vector<Candidate> level;
    level.reserve(sample_.columns().size());
    for (u32 column = 0; column < sample_.columns().size(); ++column) level.push_back({{column}});
    weigh(level);
    for (const Candidate& single : level) groups_in_column_.push_back(single.groups);
    take(level, most / 2);
    if (!is_earlier_) take(exact_values(), most / 8, evidence_of_bins_);
    std::vector<Candidate> grids = fine_grids();
    keep_best(grids, most / 8, evidence_of_bins_);
    // Where rows are sparse the coarse grid has the means, and where they are dense the finest.
    for (const Candidate& grid : grids) {
      for (const u32 bins : {kFineBins / 4, kFineBins, kFineBins * 4}) {
        names_.push_back(fmt::format("{0}/{2}*{1}/{2}", sample_.columns()[grid.columns[0]].name,
                                     sample_.columns()[grid.columns[1]].name, bins));
      }
    }
    level = extensions_of(level);
    weigh(level);
    keep_best(level, most);
    const std::vector<Candidate> pairs = level;
    // Only the best few grow, and they count by what they add to what they grew from.
    std::vector<Candidate> larger;
    for (u64 size = 3; size <= kMostColumns && !level.empty(); ++size) {
      level.resize(std::min(level.size(), kExtended));
      for (const Candidate& base : level) {
        sample_.fit().add(fitted_.emplace_back(sample_.grouping_of(base.columns)));
        sample_.fit().add(fitted_.emplace_back(by_count(fitted_.back())));
      }
      sample_.fit().refit(2);
      sample_.weigh_leftovers();
      level = extensions_of(level);
      weigh(level);
      keep_best(level, kExtended);
      larger.insert(larger.end(), level.begin(), level.end());
    }
    take(larger, std::min(most / 4, most - names_.size()));
    take(pairs, most - names_.size());
    return names_;
  }

 private:
  static constexpr u32 kFineBins = 64;
  /// Odds of 150 to 1. Less than a cross needs, since a statistic adds few weights.
  static constexpr double kLeastEvidence = 5;

  struct Candidate {
    SampledColumns::Combination columns;
    u64 groups_of_base = 0;
    u64 groups = 0;
    double evidence = 0;
    std::string name;
  };

  std::vector<Candidate> extensions_of(const std::vector<Candidate>& bases) {
    std::vector<Candidate> extensions;
    for (const Candidate& base : bases) {
      for (SampledColumns::Combination& columns : sample_.new_extensions(base.columns)) {
        // The mean of a bin is a rough and noisy form of what hidden layers learn from the number.
        if (sample_.is_all_numeric(columns) || sample_.binned_in(columns) > 0) continue;
        u64 groups = base.groups;
        for (const u32 column : columns) groups = std::max(groups, groups_in_column_[column]);
        extensions.push_back({std::move(columns), groups});
      }
    }
    return extensions;
  }

  /// By its means or by its counts, whichever say more.
  void weigh(std::vector<Candidate>& candidates) {
    // A network soon learns the mean of each of so few groups.
    constexpr u64 kFewIds = 32;
    constexpr u64 kFewCombinations = 100;
    threads_.run(candidates.size(), [&](u64 index) {
      Candidate& one = candidates[index];
      Grouping grouping = sample_.grouping_of(one.columns);
      one.groups = grouping.groups - std::ranges::count(group_sizes(grouping), 0);
      // A column that follows from the others adds nothing to them.
      if (10 * one.groups < 11 * one.groups_of_base) return;
      const u64 few = one.columns.size() == 1 ? kFewIds : is_earlier_ ? 0 : kFewCombinations;
      if (one.groups <= few || sample_.is_all_numeric(one.columns)) return;
      const double of_means = one.columns.size() == 1
                                  ? sample_.columns()[one.columns[0]].alone
                                  : sample_.evidence_beyond_columns(one.columns, grouping);
      one.evidence = std::max(of_means, sample_.fit().evidence_for(by_count(std::move(grouping))));
      one.name = sample_.name_of(one.columns);
    });
  }

  /// Numbers whose exact value says more than its size, as a tariff or a machine's setting can.
  std::vector<Candidate> exact_values() {
    std::vector<Candidate> numbers(sample_.columns().size());
    threads_.run(numbers.size(), [&](u64 index) {
      const SampledColumns::Column& column = sample_.columns()[index];
      if (!column.is_binned) return;
      const auto evidence = [&](u32 bins) {
        return sample_.fit().evidence_for(
            sample_.grouping_of(CrossInput{true, column.input.index, bins}));
      };
      numbers[index].evidence =
          evidence(CrossInput::kMostBins) - std::max(evidence(kFineBins), 0.0);
      numbers[index].name = fmt::format("{}/{}", column.name, CrossInput::kMostBins);
    });
    return numbers;
  }

  /// Hidden layers learn what varies smoothly with two numbers, so a pair counts by what a fine
  /// grid shows beyond a coarse one, as with the coordinates of a place.
  std::vector<Candidate> fine_grids() {
    constexpr u64 kMostNumbers = 12;
    struct Number {
      u32 column;
      Grouping fine;
      double evidence;
    };
    std::vector<Number> numbers;
    for (u32 index = 0; index < sample_.columns().size() && numbers.size() < kMostNumbers;
         ++index) {
      const SampledColumns::Column& column = sample_.columns()[index];
      if (!column.is_numeric || !column.input.is_number ||
          state_.numbers[column.input.index].knots.size() < kFineBins / 2)
        continue;
      Grouping fine = sample_.grouping_of(CrossInput{true, column.input.index, kFineBins});
      const double evidence = std::max(sample_.fit().evidence_for(fine), 0.0);
      numbers.push_back({index, std::move(fine), evidence});
    }
    std::vector<Candidate> grids(numbers.size() * numbers.size());
    threads_.run(grids.size(), [&](u64 index) {
      const Number& a = numbers[index / numbers.size()];
      const Number& b = numbers[index % numbers.size()];
      if (a.column >= b.column) return;
      const AdditiveFit& fit = sample_.fit();
      const double coarse =
          fit.evidence_for(sample_.grouping_of(SampledColumns::Combination{a.column, b.column}));
      grids[index].evidence =
          fit.evidence_for(crossed(a.fine, b.fine)) - std::max(coarse, a.evidence + b.evidence);
      grids[index].columns = {a.column, b.column};
    });
    return grids;
  }

  static void keep_best(std::vector<Candidate>& candidates, u64 most,
                        double least = kLeastEvidence) {
    std::erase_if(candidates, [&](const Candidate& one) {
      return !(one.evidence >= least) || one.name == "none";
    });
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::evidence);
    candidates.resize(std::min<u64>(candidates.size(), most));
  }

  void take(std::vector<Candidate> candidates, u64 most, double least = kLeastEvidence) {
    keep_best(candidates, most, least);
    for (const Candidate& one : candidates) names_.push_back(one.name);
  }

  const Schema::State& state_;
  bool is_earlier_;
  /// In a regression, fine bins also pick up some of what the hidden layers would learn.
  double evidence_of_bins_;
  Threads& threads_;
  SampledColumns sample_;
  std::deque<Grouping> fitted_;
  std::vector<u64> groups_in_column_;
  std::vector<std::string> names_;
};

}  // namespace

std::vector<std::string> find_statistics(const TrainingData& data, u64 most, Threads& threads) {
  if (most == 0) return {};
  std::vector<std::vector<std::string>> found(TargetValues(data).width());
  for (u64 value = 0; value < found.size(); ++value)
    found[value] = StatisticSearch(data, value, threads).choose(most);
  // Each class or target has its turn.
  std::vector<std::string> names;
  std::set<std::multiset<std::string>> taken;
  for (u64 turn = 0; turn < most * found.size() && names.size() < most; ++turn) {
    const std::vector<std::string>& own = found[turn % found.size()];
    if (turn / found.size() >= own.size()) continue;
    const std::vector<std::string> columns = split_text(own[turn / found.size()], "*");
    if (taken.emplace(columns.begin(), columns.end()).second)
      names.push_back(own[turn / found.size()]);
  }
  return names;
}

}  // namespace weft
