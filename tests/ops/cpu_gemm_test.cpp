#include "weft/runtime/simd.h"

#include <hwy/targets.h>

#include <cmath>
#include <vector>

#include "weft/backends/cpu/gemm.h"
#include "weft/runtime/random.h"
#include "weft/tests/support.h"

namespace weft::test {
namespace {

/// Small whole numbers, so that every order of summing gives the exact result.
std::vector<float> whole_numbers(u64 count, Random random) {
  std::vector<float> values(count);
  for (u64 i = 0; i < count; ++i) values[i] = static_cast<float>(random.bits(i) % 9) - 4;
  return values;
}

void check_seeded_product(u64 seed, Threads& threads) {
  const Random random(seed);
  // One dimension is large, to cross the sizes of blocks, and the others cross those of tiles.
  const auto size = [&](u64 which) {
    return 1 + random.bits(which) % (seed % 3 == which ? 600 : 70);
  };
  const u64 m = seed % 11 == 0 ? 1 : size(0);
  const u64 n = seed % 7 == 0 ? round_up(size(1), 16) : size(1);
  const u64 k = size(2);
  const auto flag = [&](u64 bit) { return (random.bits(3) >> bit & 1) != 0; };
  const u64 pad = flag(0) ? 100 : 0;
  const auto a = whole_numbers((m + pad) * (k + pad), random.stream(0));
  const auto b = whole_numbers((k + pad) * (n + pad), random.stream(1));
  const auto before = whole_numbers(m * (n + pad), random.stream(2));
  std::vector<float> c = before;
  const HostGemm problem{
      .m = m,
      .n = n,
      .k = k,
      .a = flag(1) ? HostMatrix{a.data(), 1, m + pad} : HostMatrix{a.data(), k + pad, 1},
      .b = flag(2) ? HostMatrix{b.data(), 1, k + pad} : HostMatrix{b.data(), n + pad, 1},
      .c = c.data(),
      .c_stride = n + pad,
      .accumulate = flag(3),
      .bias = flag(4) ? b.data() : nullptr};
  cpu::gemm(problem, &threads);

  std::vector<float> expected = before;
  for (u64 i = 0; i < m * n; ++i) {
    float& sum = expected[i / n * problem.c_stride + i % n];
    sum = (problem.accumulate ? sum : 0) + (problem.bias ? b[i % n] : 0);
    const float* left = problem.a.at(i / n, 0).data;
    const float* right = problem.b.at(0, i % n).data;
    for (u64 j = 0; j < k; ++j)
      sum += left[j * problem.a.column_stride] * right[j * problem.b.row_stride];
  }
  INFO(m << "x" << n << "x" << k << " from seed " << seed << " on " << cpu::instruction_set());
  CHECK((c == expected));
}

}  // namespace

TEST_CASE("the CPU's product is exact at seeded shapes, in every instruction set") {
  const auto threads = make_threads(3);
  u64 seed = 0;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int trial = 0; trial < 120; ++trial) check_seeded_product(seed++, *threads);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace weft::test
