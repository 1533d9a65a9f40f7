#include <algorithm>

#include "weft/data/encode/target_values.h"
#include "weft/models/tuning/input_search.h"
#include "weft/models/tuning/sampled_columns.h"

namespace weft {

/// Takes the best candidate, refits, and looks again; what it takes may grow by a column.
std::vector<std::string> find_crosses(const TrainingData& data, u64 most, Threads& threads,
                                      bool of_numbers) {
  constexpr u64 kMostCrossedColumns = 3;
  constexpr u64 kLaterPasses = 2;
  // A cross must raise the log likelihood by this much, which chance does not do in a thousand
  // tries, and by this share of the loss's total curvature, so that it is worth its time.
  constexpr double kLeastEvidence = 12;
  constexpr double kLeastEvidenceShare = 0.002;
  if (most == 0) return {};
  SampledColumns sample(data, 0, threads);
  const double enough = std::max(kLeastEvidence, kLeastEvidenceShare * sample.fit().curvature());

  // A regression would show the steps between a number's bins.
  const bool needs_detail = !TargetValues(data).has_class();

  struct Candidate {
    SampledColumns::Combination columns;
    double evidence = 0;
  };
  std::vector<Candidate> candidates;
  const auto extend = [&](const SampledColumns::Combination& base) {
    for (SampledColumns::Combination& columns : sample.new_extensions(base)) {
      const bool is_for_layers =
          sample.is_all_numeric(columns) || (needs_detail && sample.has_bins(columns));
      if (of_numbers || !is_for_layers) candidates.push_back({std::move(columns)});
    }
  };
  for (u32 column = 0; column < sample.columns().size(); ++column) extend({column});

  std::vector<std::string> names;
  std::vector<Grouping> chosen;
  chosen.reserve(most);  // The fit points into it.
  while (names.size() < most) {
    sample.weigh_leftovers();
    threads.run(candidates.size(), [&](u64 index) {
      Candidate& one = candidates[index];
      one.evidence = sample.evidence_beyond_columns(one.columns, sample.grouping_of(one.columns));
    });
    std::erase_if(candidates, [&](const Candidate& one) { return !(one.evidence >= enough); });
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::evidence);
    candidates.resize(std::min<u64>(candidates.size(), 2 * most));
    if (candidates.empty()) break;
    const SampledColumns::Combination best = candidates.front().columns;
    candidates.erase(candidates.begin());
    names.push_back(sample.name_of(best));
    sample.fit().add(chosen.emplace_back(sample.grouping_of(best)));
    sample.fit().refit(kLaterPasses);
    if (best.size() < kMostCrossedColumns) extend(best);
  }
  return names;
}

}  // namespace weft
