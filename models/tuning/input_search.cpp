#include "weft/models/tuning/input_search.h"

#include <algorithm>
#include <cmath>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/target_values.h"
#include "weft/models/tuning/additive_fit.h"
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

/// Of many classes, the commonest stands against the others.
AdditiveFit fit_for(const TrainingData& data, const std::vector<u64>& sample) {
  constexpr float kBlocks = 10;
  const TargetValues values(data);
  std::vector<float> targets;
  std::vector<float> weights;
  std::vector<u32> blocks;
  for (const u64 row : sample) {
    targets.push_back(values.value(row, 0));
    weights.push_back(values.weight(row));
    if (!data.places.empty()) blocks.push_back(static_cast<u32>(data.places[row] * kBlocks));
  }
  return {std::move(targets), std::move(weights), std::move(blocks), values.has_class()};
}

/// Groups rows by how many others share their group, in steps of √2.
Grouping by_count(const Grouping& grouping) {
  constexpr u64 kSteps = 64;
  std::vector<u32> counts(grouping.groups);
  for (const u32 group : grouping.group_of) ++counts[group];
  for (u32& count : counts) count = count < 2 ? 0 : static_cast<u32>(2 * std::log2(count));
  Grouping steps{grouping.group_of, kSteps};
  for (u32& group : steps.group_of) group = counts[group];
  return steps;
}

class InputSearch {
 public:
  InputSearch(const TrainingData& data, const std::vector<Crossable>& crossables,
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
    constexpr u64 kFirstPasses = 6;
    for (const Column& column : columns_) fit_.add(column.grouping);
    fit_.refit(kFirstPasses);
    enough_ = std::max(kLeastEvidence, kLeastEvidenceShare * fit_.curvature());
    for (u32 column = 0; column < columns_.size(); ++column) propose_extensions({column});
  }

  /// A pair counts by its means or by its counts, and a column alone by its counts: an embedding
  /// has its mean already.
  std::vector<std::string> choose_statistics(u64 most) {
    for (u32 column = 0; column < columns_.size(); ++column) candidates_.push_back({{column}});
    keep_best(most, /*by_counts_too=*/true);
    std::vector<std::string> names;
    names.reserve(candidates_.size());
    for (const Candidate& candidate : candidates_) names.push_back(name_of(candidate.columns));
    return names;
  }

  /// Takes the best candidate, refits, and looks again; what it takes may grow by a column.
  std::vector<std::string> choose_crosses(u64 most) {
    constexpr u64 kLaterPasses = 2;
    std::vector<std::string> names;
    std::vector<Grouping> chosen;
    chosen.reserve(most);  // The fit points into it.
    while (names.size() < most) {
      keep_best(2 * most, /*by_counts_too=*/false);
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
  void keep_best(u64 at_most, bool by_counts_too) {
    threads_.run(columns_.size(), [&](u64 index) {
      columns_[index].evidence = fit_.evidence_for(columns_[index].grouping);
    });
    threads_.run(candidates_.size(), [&](u64 index) {
      Candidate& candidate = candidates_[index];
      const Grouping grouping = grouping_of(candidate.columns);
      candidate.evidence = fit_.evidence_for(grouping);
      // What the fit has left of a column's own effect is no credit to a cross.
      for (const u32 column : candidate.columns)
        candidate.evidence -= std::max(columns_[column].evidence, 0.0);
      if (by_counts_too)
        candidate.evidence = std::max(candidate.evidence, fit_.evidence_for(by_count(grouping)));
    });
    std::erase_if(candidates_, [&](const Candidate& one) { return !(one.evidence >= enough_); });
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::evidence);
    candidates_.resize(std::min<u64>(candidates_.size(), at_most));
  }

  Grouping grouping_of(const std::vector<u32>& columns) const {
    Grouping all = columns_[columns[0]].grouping;
    for (const u32 column : std::span(columns).subspan(1))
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
  double enough_ = 0;
  std::vector<Column> columns_;
  std::vector<Candidate> candidates_;
  std::vector<std::vector<u32>> proposed_;
};

std::vector<std::string> search_inputs(const TrainingData& data, u64 most, Threads& threads,
                                       std::vector<std::string> (InputSearch::*choose)(u64)) {
  std::vector<Crossable> crossables = crossables_of(data.schema.state());
  // The config could not name these.
  std::erase_if(crossables, [](const Crossable& crossable) {
    return crossable.name.empty() || crossable.name.find_first_of("*=") != std::string::npos;
  });
  if (most == 0 || crossables.size() < 2) return {};
  std::vector<u64> sample =
      sampled_rows(data.train.rows, std::min({data.train.rows, kMostSampledRows,
                                              ceil_div(kMostSampledCells, crossables.size())}));
  if (!data.places.empty())
    std::ranges::stable_sort(sample, {}, [&](u64 row) { return data.places[row]; });
  InputSearch search(data, crossables, sample, threads);
  return (search.*choose)(most);
}

}  // namespace

std::vector<std::string> find_crosses(const TrainingData& data, u64 most, Threads& threads) {
  return search_inputs(data, most, threads, &InputSearch::choose_crosses);
}

std::vector<std::string> find_statistics(const TrainingData& data, u64 most, Threads& threads) {
  return search_inputs(data, most, threads, &InputSearch::choose_statistics);
}

std::vector<u64> sampled_rows(u64 rows, u64 count) {
  std::vector<u64> sample(count);
  for (u64 i = 0; i < count; ++i) sample[i] = i * rows / count + mix64(i) % (rows / count);
  return sample;
}

}  // namespace weft
