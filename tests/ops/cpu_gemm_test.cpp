#include "weft/runtime/simd.h"

#include <hwy/targets.h>

#include <cmath>
#include <vector>

#include "weft/backends/cpu/gemm.h"
#include "weft/runtime/random.h"
#include "weft/tests/support.h"

namespace weft::test {
namespace {

/// Small whole numbers, so that every order of summing gives the exact result, in bfloat16 too.
/// All but about one in `rarity` are zero.
std::vector<float> whole_numbers(u64 count, Random random, u64 rarity = 1) {
  std::vector<float> values(count);
  for (u64 i = 0; i < count; ++i) {
    const u64 bits = random.bits(i);
    if (bits / 9 % rarity == 0) values[i] = static_cast<float>(bits % 9) - 4;
  }
  return values;
}

struct ProductKind {
  u64 rarity_in_a = 1;
  u64 rarity_in_b = 1;
  u64 least_size = 1;
  Precision precision = Precision::fp32;
};

void check_seeded_product(u64 seed, const ProductKind& kind, Threads& threads) {
  const Random random(seed);
  // One dimension is large, to cross the sizes of blocks, and the others cross those of tiles.
  const auto size = [&](u64 which) {
    return kind.least_size + random.bits(which) % (seed % 3 == which ? 600 : 70);
  };
  const u64 m = seed % 11 == 0 ? 1 : size(0);
  const u64 n = seed % 7 == 0 ? round_up(size(1), 16) : size(1);
  const u64 k = size(2);
  const auto flag = [&](u64 bit) { return (random.bits(3) >> bit & 1) != 0; };
  const u64 pad = flag(0) ? 100 : 0;
  const auto a = whole_numbers((m + pad) * (k + pad), random.stream(0), kind.rarity_in_a);
  const auto b = whole_numbers((k + pad) * (n + pad), random.stream(1), kind.rarity_in_b);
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
      .bias = flag(4) ? b.data() : nullptr,
      .relu = flag(5),
      .mask = flag(6) ? before.data() : nullptr,
      .mask_stride = n};
  cpu::gemm(problem, &threads, kind.precision);

  std::vector<float> expected = before;
  for (u64 i = 0; i < m * n; ++i) {
    float& sum = expected[i / n * problem.c_stride + i % n];
    sum = (problem.accumulate ? sum : 0) + (problem.bias ? b[i % n] : 0);
    const float* left = problem.a.at(i / n, 0).data;
    const float* right = problem.b.at(0, i % n).data;
    for (u64 j = 0; j < k; ++j)
      sum += left[j * problem.a.column_stride] * right[j * problem.b.row_stride];
    if ((problem.relu && sum < 0) || (problem.mask && before[i] <= 0)) sum = 0;
  }
  INFO(m << "x" << n << "x" << k << " from seed " << seed << " on " << cpu::instruction_set());
  CHECK((c == expected));
}

template <class Check>
void in_each_instruction_set(const Check& check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

/// The other instruction sets imitate it.
bool can_run_bf16() {
  return cpu::has_bf16() || std::string(cpu::instruction_set()) != hwy::TargetName(HWY_AVX3);
}

/// a · b for square factors.
std::vector<float> product_of(const std::vector<float>& a, const std::vector<float>& b, u64 side,
                              Threads* threads, Precision precision = Precision::fp32) {
  std::vector<float> c(side * side);
  cpu::gemm({side, side, side, {a.data(), side, 1}, {b.data(), side, 1}, c.data(), side}, threads,
            precision);
  return c;
}

}  // namespace

TEST_CASE("the CPU's product is exact at seeded shapes, in every instruction set") {
  const auto threads = make_threads(3);
  u64 seed = 0;
  in_each_instruction_set([&] {
    for (int trial = 0; trial < 120; ++trial) check_seeded_product(seed++, {}, *threads);
    for (int trial = 0; trial < 16; ++trial) {
      check_seeded_product(seed++, {.rarity_in_a = 8, .least_size = 32}, *threads);
      check_seeded_product(seed++, {.rarity_in_b = 20, .least_size = 64}, *threads);
      if (can_run_bf16())
        check_seeded_product(seed++, {.least_size = 16, .precision = Precision::bf16}, *threads);
    }
  });
}

TEST_CASE("a product skips the zeros of a sparse factor, and not its NaNs") {
  constexpr u64 kSide = 128;
  in_each_instruction_set([] {
    std::vector<float> sparse(kSide * kSide);
    sparse[5 * kSide + 3] = NAN;
    std::vector<float> dense(kSide * kSide, 1);
    // Only a zero that is skipped can leave this without a trace.
    dense[7 * kSide + 7] = INFINITY;
    const std::vector<float> left = product_of(sparse, dense, kSide, nullptr);
    CHECK(std::isnan(left[5 * kSide]));
    CHECK(left[7] == 0);
    const std::vector<float> right = product_of(dense, sparse, kSide, nullptr);
    CHECK(std::isnan(right[3]));
    CHECK(right[7 * kSide] == 0);
  });
}

TEST_CASE("bf16 rounds each factor to the nearest, ties to even, and sums in FP32") {
  constexpr u64 kSide = 33;
  constexpr float kStep = 0x1p-7F;
  in_each_instruction_set([] {
    if (!can_run_bf16()) return;
    const std::vector<float> ones(kSide * kSide, 1);
    for (const auto& [steps, rounded] : {std::pair(0.5F, 0.0F), {0.75F, 1.0F}, {1.5F, 2.0F}}) {
      const std::vector<float> factor(kSide * kSide, 1 + steps * kStep);
      const std::vector<float> expected(kSide * kSide, kSide * (1 + rounded * kStep));
      CHECK((product_of(factor, ones, kSide, nullptr, Precision::bf16) == expected));
      CHECK((product_of(ones, factor, kSide, nullptr, Precision::bf16) == expected));
    }
  });
}

TEST_CASE("sparse and bf16 products have the same bits on any number of threads") {
  constexpr u64 kSide = 530;
  const auto fractions = [](u64 seed, u64 rarity) {
    std::vector<float> values = whole_numbers(kSide * kSide, Random(seed), rarity);
    for (float& value : values) value /= 7;
    return values;
  };
  for (const ProductKind& kind :
       {ProductKind{.rarity_in_a = 5}, {.rarity_in_b = 5}, {.precision = Precision::bf16}}) {
    if (kind.precision == Precision::bf16 && !can_run_bf16()) continue;
    const std::vector<float> a = fractions(1, kind.rarity_in_a);
    const std::vector<float> b = fractions(2, kind.rarity_in_b);
    const std::vector<float> alone = product_of(a, b, kSide, nullptr, kind.precision);
    for (const u32 count : {2, 7})
      CHECK((product_of(a, b, kSide, make_threads(count).get(), kind.precision) == alone));
  }
}

}  // namespace weft::test
