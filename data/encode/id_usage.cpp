#include "weft/data/encode/id_usage.h"

#include <algorithm>
#include <cmath>
#include "weft/runtime/random.h"

namespace weft {
namespace {

constexpr u64 kSampledIds = 4096;

/// One from each of some equal runs of a column that lies `stride` apart in `ids`.
std::vector<u32> sample_ids(std::span<const u32> ids, u64 stride) {
  const u64 all = ceil_div(ids.size(), stride);
  std::vector<u32> sample(std::min(all, kSampledIds));
  for (u64 i = 0; i < sample.size(); ++i)
    sample[i] = ids[(i * all / sample.size() + mix64(i) % (all / sample.size())) * stride];
  return sample;
}

/// The skew at which as many ids of a batch are distinct as in the sample, since that is what a
/// step's cost depends on. A batch is no larger than the table, or all skews would look alike.
double fit_skew(const std::vector<u32>& sample, u64 rows) {
  if (sample.empty()) return 0;
  const u64 size = std::min<u64>(rows, sample.size());
  const u64 batches = sample.size() / size;
  std::vector<u64> keys(size * batches);
  for (u64 i = 0; i < keys.size(); ++i) keys[i] = (i % batches) << 32 | sample[i];
  std::ranges::sort(keys);
  const double seen =
      static_cast<double>(std::unique(keys.begin(), keys.end()) - keys.begin()) / batches;

  const auto expected = [&](double skew) {
    double distinct = 0;
    for (const auto& [first, count, share] : zipf_octaves(rows, skew))
      distinct += count * (1 - std::pow(1 - share / count, size));
    return distinct;
  };
  double skew = 0;
  for (double step = kMostSkew / 2; step >= kSkewStep; step /= 2) {
    if (expected(skew + step - kSkewStep / 2) > seen) skew += step;
  }
  return skew;
}

}  // namespace

std::vector<RankOctave> zipf_octaves(u64 rows, double skew) {
  // Square roots and products round alike everywhere, and std::pow does not.
  double root = 2;
  for (int halving = 0; halving < 5; ++halving) root = std::sqrt(root);
  static_assert(kSkewStep == 1.0 / (1 << 5));
  double fall = 1;
  for (long step = std::lround(skew / kSkewStep); step > 0; --step) fall *= root;

  std::vector<RankOctave> octaves;
  double frequency = 1;
  double total = 0;
  for (u64 rank = 1; rank <= rows; rank *= 2, frequency /= fall) {
    const u64 count = std::min(rank, rows + 1 - rank);
    octaves.push_back({rank - 1, count, frequency * count});
    total += octaves.back().share;
  }
  for (RankOctave& octave : octaves) octave.share /= total;
  return octaves;
}

void measure_id_usage(Schema::State& state, const Dataset& data) {
  if (data.rows == 0) return;
  const u64 singles = data.ids.size() / data.rows;
  u64 single = 0;
  auto bags = data.bags.begin();
  for (SchemaField& field : state.fields) {
    const u64 rows = state.tables[field.table].rows;
    if (field.pooling == Pooling::none) {
      field.usage = {fit_skew(sample_ids(data.ids.subspan(single++), singles), rows)};
      continue;
    }
    const auto ids =
        bags->ids.subspan(bags->offsets[0], bags->offsets[data.rows] - bags->offsets[0]);
    field.usage = {fit_skew(sample_ids(ids, 1), rows),
                   std::round(100.0 * ids.size() / data.rows) / 100};
    ++bags;
  }
}

}  // namespace weft
