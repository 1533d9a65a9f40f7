#include "weft/data/infer/statistics.h"

#include <algorithm>
#include <cmath>

#include "weft/data/infer/vocabulary.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr u64 kQuantileSample = 65536;
constexpr u64 kKnotSpans = 64;
constexpr u64 kMostFrequentValues = 253;

/// A random item of the `index`th of `runs` equal runs that cover `size` items.
u64 pick_in_run(const Random& random, u64 index, u64 runs, u64 size) {
  const auto start = [&](u64 run) {
    return static_cast<u64>(static_cast<__uint128_t>(run) * size / runs);
  };
  return start(index) + random.bits(index) % (start(index + 1) - start(index));
}

/// One random value from each of some equal runs of all that it is offered.
class SpreadValues {
 public:
  explicit SpreadValues(u64 count) : count_(count), wanted_(std::min(count, kQuantileSample)) {}

  void offer(double value) {
    if (seen_++ != next_) return;
    values.push_back(value);
    next_ = pick_in_run(Random(0), values.size(), wanted_, count_);
  }

  std::vector<double> values;

 private:
  u64 count_;
  u64 wanted_;
  u64 seen_ = 0;
  u64 next_ = pick_in_run(Random(0), 0, wanted_, count_);
};

struct ValueRun {
  float value;
  u64 count;
};

std::vector<ValueRun> runs_of(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  std::sort(values.begin(), values.end());
  std::vector<ValueRun> runs;
  for (const float value : values) {
    // Adding zero makes -0 and +0 one value.
    if (runs.empty() || runs.back().value != value) runs.push_back({value + 0.0F, 0});
    ++runs.back().count;
  }
  return runs;
}

/// One value that fills most rows, as zero often does, would leave few knots for the rest. So no
/// value counts for more than two spans.
std::vector<float> knots_of(const std::vector<ValueRun>& runs, u64 total) {
  std::vector<float> knots;
  const u64 most = std::max<u64>(1, 2 * total / kKnotSpans);
  u64 mass = 0;
  for (const ValueRun& run : runs) mass += std::min(run.count, most);
  u64 below = 0;
  for (const ValueRun& run : runs) {
    const u64 next = below + std::min(run.count, most);
    if (below == 0 || next * kKnotSpans / mass > below * kKnotSpans / mass)
      knots.push_back(run.value);
    below = next;
  }
  return knots;
}

ValueSummary summarize(std::vector<float> sample, u64 missing, u64 least_count) {
  ValueSummary summary{missing};
  std::vector<ValueRun> runs = runs_of(std::move(sample));
  u64 total = 0;
  for (const ValueRun& run : runs) total += run.count;
  summary.knots = knots_of(runs, total);
  summary.counts_rows = runs.size() == total && std::all_of(runs.begin(), runs.end(), [](auto run) {
                          return run.value == std::trunc(run.value);
                        });

  std::erase_if(runs, [&](const ValueRun& run) { return run.count < least_count; });
  for (const ValueRun& run : runs) {
    if (10 * run.count >= total) summary.spikes.push_back(run.value);
  }
  std::stable_sort(runs.begin(), runs.end(), [](auto a, auto b) { return a.count > b.count; });
  runs.resize(std::min<size_t>(runs.size(), kMostFrequentValues));
  if (!runs.empty()) summary.commonest_share = static_cast<double>(runs[0].count) / total;
  for (const ValueRun& run : runs) summary.frequent.push_back(run.value);
  std::sort(summary.frequent.begin(), summary.frequent.end());
  return summary;
}

ColumnStatistics summarize_values(const RawTable& table, const RawColumn& column,
                                  const RowSplit& held_out, u64 rows) {
  const bool is_date = column.plan.type == CellType::date;
  const u64 wanted = std::min(rows, kQuantileSample);
  SpreadValues spread(rows);
  u64 missing = 0;
  double least = INFINITY;
  double greatest = -INFINITY;
  const auto take = [&](const RawBlock& block, u64 row) {
    const double value = block.value(column, row);
    spread.offer(value);
    missing += std::isnan(value);
    if (!std::isfinite(value)) return;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  };
  table.for_each_row(take, held_out);
  std::vector<double>& sample = spread.values;
  // A rare value must not pass for none because the sample missed it.
  if (wanted < rows) {
    for (const double extreme : {least, greatest}) {
      if (std::find(sample.begin(), sample.end(), extreme) == sample.end())
        sample.push_back(extreme);
    }
  }

  ColumnStatistics statistics;
  for (size_t part = 0; part < (is_date ? statistics.parts.size() : 1); ++part) {
    std::vector<float> values;
    for (const double value : sample) {
      if (!std::isfinite(value)) continue;
      values.push_back(
          is_date ? date_part(value, static_cast<ValuePart>(part), column.plan.first_day) : value);
    }
    const u64 least_count = part > 0 ? 1 : std::max<u64>(8, wanted / 4096);
    statistics.parts[part] = summarize(std::move(values), missing, least_count);
  }
  statistics.parts[0].counts_rows &= !is_date && greatest - least < table.rows;
  return statistics;
}

std::vector<ValueSummary> summarize_vectors(const RawTable& table, const RawColumn& column,
                                            const RowSplit& held_out) {
  constexpr u64 kSampledVectors = 2048;
  std::vector<std::pair<const RawBlock*, u64>> places;
  const auto take = [&](const RawBlock& block, u64 row) {
    u32 component = 0;
    while (component < column.plan.dimensions && std::isnan(block.number(column, row, component)))
      ++component;
    if (component < column.plan.dimensions) places.emplace_back(&block, row);
  };
  table.for_each_row(take, held_out);
  const u64 wanted = std::min<u64>(places.size(), kSampledVectors);
  std::vector<ValueSummary> components;
  for (u32 component = 0; component < column.plan.dimensions; ++component) {
    std::vector<float> values(wanted);
    for (u64 i = 0; i < wanted; ++i) {
      const auto [block, row] = places[pick_in_run(Random(0), i, wanted, places.size())];
      values[i] = block->number(column, row, component);
    }
    components.push_back(summarize(std::move(values), 0, kSampledVectors));
  }
  return components;
}

double weight_of(const RawTable& table, const RawBlock& block, u64 row) {
  return table.plan.weight ? block.value(table.columns[*table.plan.weight], row) : 1;
}

TargetSummary summarize_target(const RawTable& table, const RawColumn& target,
                               const RowSplit& held_out) {
  TargetSummary summary;
  const auto for_rows = [&](const auto& visit) {
    const auto weigh = [&](const RawBlock& block, u64 row) {
      if (block.has_target(target, row)) visit(block, row, weight_of(table, block, row));
    };
    table.for_each_row(weigh, held_out);
  };
  double mean_weight = 0;
  for_rows([&](const RawBlock&, u64, double weight) {
    ++summary.rows;
    mean_weight += weight;
  });
  if (summary.rows == 0) return summary;
  mean_weight /= summary.rows;

  SpreadValues spread(summary.rows);
  summary.label_weights.resize(target.plan.has_ids() ? target.dictionary.size() : 0);
  for_rows([&](const RawBlock& block, u64 row, double weight) {
    weight /= mean_weight;
    if (target.plan.has_ids()) {
      for (const u32 code : block.ids(target, row)) summary.label_weights[code] += weight;
      if (target.plan.type == CellType::id) spread.offer(block.cells(target)[row]);
      return;
    }
    const double value = block.value(target, row);
    summary.mean += weight * value;
    summary.least = std::min(summary.least, value);
    spread.offer(value);
  });
  summary.sample = std::move(spread.values);
  if (target.plan.has_ids()) return summary;
  summary.mean /= summary.rows;
  for_rows([&](const RawBlock& block, u64 row, double weight) {
    const double distance = block.value(target, row) - summary.mean;
    summary.deviation += weight / mean_weight * distance * distance;
  });
  summary.deviation = std::sqrt(summary.deviation / summary.rows);
  return summary;
}

}  // namespace

std::vector<float> quantile_knots(std::vector<float> sample) {
  const u64 total = sample.size();
  return knots_of(runs_of(std::move(sample)), total);
}

std::vector<float> knots_by_rank_and_size(const std::vector<float>& quantiles) {
  constexpr size_t kLeastKnots = 8;
  if (quantiles.size() < kLeastKnots) return quantiles;
  const size_t spans = quantiles.size() - 1;
  // A size is linear within a few interquartile ranges of the median, and logarithmic beyond.
  const double median = quantiles[spans / 2];
  const double unit = 3 * (double{quantiles[spans - spans / 4]} - quantiles[spans / 4]);
  const auto size = [&](size_t knot) { return std::asinh((quantiles[knot] - median) / unit); };
  const auto last = static_cast<double>(spans);
  const double steps_in_size = last / (size(spans) - size(0));
  const auto place = [&](size_t knot) {
    return (static_cast<double>(knot) + (size(knot) - size(0)) * steps_in_size) / 2;
  };
  std::vector<float> knots{quantiles.front()};
  for (size_t step = 1, span = 0; step < spans; ++step) {
    const auto wanted = static_cast<double>(step);
    while (place(span + 1) < wanted) ++span;
    const double within = (wanted - place(span)) / (place(span + 1) - place(span));
    const auto knot = static_cast<float>(
        median + unit * std::sinh(std::lerp(size(span), size(span + 1), within)));
    if (knot > knots.back() && knot < quantiles.back()) knots.push_back(knot);
  }
  knots.push_back(quantiles.back());
  return knots;
}

RowSplit split_rows(u64 rows, double fraction, u64 seed) {
  require(fraction >= 0 && fraction < 1,
          "--validation must be a file, or a fraction from 0 up to but not including 1, not {}",
          fraction);
  RowSplit held_out(rows);
  if (fraction == 0 || rows < 2) return held_out;
  const u64 count = std::clamp<u64>(std::llround(fraction * rows), 1, rows - 1);
  const Random random = Random(seed).stream(0x73706c6974);
  for (u64 i = 0; i < count; ++i) held_out[pick_in_run(random, i, count, rows)] = true;
  return held_out;
}

Statistics gather_statistics(const RawTable& table, const RowSplit& held_out, Threads& threads) {
  Statistics statistics{.held_out = held_out};
  const u64 rows = statistics.rows = std::count(held_out.begin(), held_out.end(), false);
  require(held_out.size() == table.rows && rows > 0, "the split leaves no rows to train on");
  statistics.columns.resize(table.columns.size());
  threads.run(table.columns.size(), [&](u64 index) {
    const RawColumn& column = table.columns[index];
    if (table.columns[index].is_target) {
      statistics.columns[index].target = summarize_target(table, column, held_out);
    } else if (index == table.plan.weight) {
      double total = 0;
      table.for_each_row([&](const RawBlock& block, u64 row) { total += block.value(column, row); },
                         held_out);
      statistics.weight_mean = total / rows;
    } else if (column.plan.type == CellType::vector) {
      statistics.columns[index].components = summarize_vectors(table, column, held_out);
    } else if (column.plan.has_values()) {
      statistics.columns[index] = summarize_values(table, column, held_out, rows);
    }
    if (column.plan.has_ids() && !column.plan.hashed) {
      statistics.columns[index].id_counts = count_ids(table, column, held_out);
    }
  });
  return statistics;
}

}  // namespace weft
