#include "weft/bench/results/curves.h"

#include <algorithm>
#include <cmath>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

void add_curve_point(CurveSet& set, const ResultSet& run, const Result& result, u64 Case::*size) {
  for (const CurveSet::Curve& curve : set.curves) {
    for (const Result* point : curve.points) {
      if (point->spec.*size != result.spec.*size) continue;
      if (curve.run == &run || point->fingerprint != result.fingerprint) return;
    }
  }
  if (set.curves.empty() || set.curves.back().run != &run) set.curves.push_back({&run, {}});
  std::vector<const Result*>& points = set.curves.back().points;
  points.push_back(&result);
  std::ranges::sort(points, {}, [&](const Result* point) { return point->spec.*size; });
}

/// A batch size at which one of two runs is faster beyond the noise.
struct Lead {
  u64 batch_size;
  double log_ratio;  ///< Positive where the first run leads.
};

void add_overtakings(std::vector<std::string>& lines, const CurveSet::Curve& first,
                     const ResultSet& second) {
  std::vector<Lead> leads;
  std::size_t shared = 0;
  for (const Result* ours : first.points) {
    const Result* theirs = second.find(*ours);
    if (theirs == nullptr) continue;
    ++shared;
    const Interval speed = speed_of(*ours, *theirs);
    if (speed.is_difference()) leads.push_back({ours->spec.batch_size, std::log(speed.value)});
  }
  if (shared < 2 || same_device(*first.points.front(), second.results.front())) return;
  if (leads.empty()) {
    lines.push_back(fmt::format("{} and {} are within the noise at every batch size measured.",
                                first.run->name, second.name));
    return;
  }
  const auto leader = [&](const Lead& lead) {
    return (lead.log_ratio > 0 ? *first.run : second).name;
  };
  const auto trailer = [&](const Lead& lead) { return leader({0, -lead.log_ratio}); };
  const std::size_t earlier_lines = lines.size();
  for (std::size_t i = 1; i < leads.size(); ++i) {
    const Lead& before = leads[i - 1];
    const Lead& after = leads[i];
    if (before.log_ratio * after.log_ratio > 0) continue;
    const double along = before.log_ratio / (before.log_ratio - after.log_ratio);
    const double crossing =
        before.batch_size *
        std::pow(static_cast<double>(after.batch_size) / before.batch_size, along);
    lines.push_back(
        fmt::format("{} overtakes {} between batch {} and {} (near {:.0f}, interpolated).",
                    leader(after), trailer(after), before.batch_size, after.batch_size, crossing));
  }
  if (lines.size() > earlier_lines) return;
  lines.push_back(fmt::format("{} never overtakes {} at the batch sizes measured.",
                              trailer(leads[0]), leader(leads[0])));
}

}  // namespace

std::vector<CurveSet> curves_along(const std::vector<ResultSet>& runs, u64 Case::*size) {
  std::vector<CurveSet> sets;
  for (const ResultSet& run : runs) {
    for (const Result& result : run.results) {
      if (!result.timed() || result.spec.*size == 0) continue;
      Case shared = result.spec;
      shared.*size = shared.threads = 0;
      shared.sustained = 0;
      auto set = std::ranges::find(sets, shared, &CurveSet::shared);
      if (set == sets.end()) set = sets.insert(set, {shared, {}});
      add_curve_point(*set, run, result, size);
    }
  }
  std::erase_if(sets, [](const CurveSet& set) {
    return std::ranges::none_of(set.curves,
                                [](const auto& curve) { return curve.points.size() > 1; });
  });
  return sets;
}

std::vector<std::string> overtakings(const CurveSet& set) {
  std::vector<std::string> lines;
  for (std::size_t later = 1; later < set.curves.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier)
      add_overtakings(lines, set.curves[earlier], *set.curves[later].run);
  }
  return lines;
}

}  // namespace weft::bench
