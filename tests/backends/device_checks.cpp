#include "weft/tests/backends/device_checks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "test_kernels.h"
#include "weft/ops/conformance/reference.h"
#include "weft/ops/dense/dense.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"

namespace weft::test {
namespace {

std::vector<u32> words_of(Device& device, const Tensor& tensor) {
  std::vector<u32> words(tensor.size());
  download(device, tensor, words.data());
  return words;
}

Tensor counting(Device& device, u64 size) {
  std::vector<float> values(size);
  std::iota(values.begin(), values.end(), 0.0F);
  Tensor tensor = make_tensor(device, 1, size);
  upload(device, tensor, values.data());
  return tensor;
}

void check_places(Device& device) {
  const Tensor places = make_tensor(device, 21, 6);
  launch(device, test_kernels(), "report_place", {3, 7}, {places});
  std::vector<u32> expected;
  for (u32 i = 0; i < 21; ++i) expected.insert(expected.end(), {i, 21, i / 7, 3, i % 7, 7});
  CHECK(words_of(device, places) == expected);
}

void check_arguments(Device& device) {
  const Tensor words = zeros(device, 1, 8);
  launch(device, test_kernels(), "echo", {1, 1},
         {words.view(1, 1, 6), u64{0x500000004}, 9U, -3, 1.5F, Tensor()});
  CHECK(words_of(device, words) ==
        std::vector<u32>{0, 4, 5, 9, 0xfffffffd, std::bit_cast<u32>(1.5F), 9, 0});
}

void check_barriers(Device& device) {
  for (const u32 size : {1U, 64U, 256U}) {
    const Tensor x = counting(device, 5 * size);
    launch(device, test_kernels(), "subtract_group_sum", {5, size}, {x});
    std::vector<float> expected;
    for (u32 i = 0; i < 5 * size; ++i) {
      const u32 sum = i / size * size * size + size * (size - 1) / 2;
      expected.push_back(static_cast<float>(i) - static_cast<float>(sum));
    }
    CHECK(download(device, x) == expected);
  }
}

void check_vectors(Device& device) {
  const Tensor x = counting(device, 12);
  for (u64 offset = 0; offset < 4; ++offset) {
    const Tensor y = zeros(device, 1, 12).view(3 - offset, 1, 8);
    launch(device, test_kernels(), "reverse_fours", {1, 2}, {x.view(offset, 1, 8), y});
    std::vector<float> expected{3, 2, 1, 0, 7, 6, 5, 4};
    for (float& value : expected) value += static_cast<float>(offset);
    CHECK(download(device, y) == expected);
  }
}

void check_waves(Device& device) {
  constexpr u32 kItems = 96;
  std::vector<float> values(kItems);
  for (u32 i = 0; i < kItems; ++i) values[i] = Random(5).symmetric(i, 1);
  const Tensor x = make_tensor(device, 1, kItems);
  const Tensor results = make_tensor(device, kItems, 6);
  upload(device, x, values.data());
  launch(device, test_kernels(), "combine_waves", {1, kItems}, {x, results});
  std::vector<u32> expected;
  for (u32 i = 0; i < kItems; ++i) {
    const u32 lane = i % 32;
    const auto wave = std::span(values).subspan(i - lane, 32);
    std::vector<float> sums(wave.begin(), wave.end());
    for (u32 gap = 16; gap > 0; gap /= 2) {
      for (u32 j = 0; j < gap; ++j) sums[j] += sums[j + gap];
    }
    u32 ballot = 0;
    for (u32 j = 0; j < 32; ++j) ballot |= wave[j] > 0 ? 1U << j : 0;
    expected.insert(expected.end(),
                    {std::bit_cast<u32>(sums[0]), std::bit_cast<u32>(std::ranges::max(wave)),
                     std::bit_cast<u32>(wave[(lane * 3 + i / 32) % 32]), ballot,
                     static_cast<u32>(std::popcount(ballot)), lane * (2 * i - lane - 1) / 2});
  }
  CHECK(words_of(device, results) == expected);
}

void check_tile_product(Device& device) {
  std::vector<float> values(2 * 32 * 16);
  for (u32 i = 0; i < values.size(); ++i) values[i] = Random(6).symmetric(i, 1);
  const Tensor factors = make_tensor(device, 64, 16);
  const Tensor c = make_tensor(device, 32, 32);
  upload(device, factors, values.data());
  using enum Precision;
  for (const Precision precision : {fp32, tf32, fp16, bf16}) {
    INFO(to_string(precision));
    launch(device, test_kernels(), "multiply_panels", {1, 64},
           {factors, factors.slice_rows(32, 32), static_cast<u32>(precision), c});
    const std::vector<float> found = download(device, c);
    double worst = 0;
    for (u32 i = 0; i < found.size(); ++i) {
      double error = found[i];
      for (u32 k = 0; k < (precision == fp32 || precision == tf32 ? 8 : 16); ++k) {
        error -= conformance::rounded(values[i / 32 * 16 + k], precision) *
                 conformance::rounded(values[(32 + i % 32) * 16 + k], precision);
      }
      if (!(std::abs(error) <= worst)) worst = std::isnan(error) ? INFINITY : std::abs(error);
    }
    CHECK(worst < 2e-6);
  }
}

void check_mathematics(Device& device) {
  const Tensor y = make_tensor(device, 1, 10);
  launch(device, test_kernels(), "evaluate", {1, 1}, {y, 2.25F});
  const std::vector<double> expected{
      1.5, std::exp(2.25), std::log(2.25), std::log(3.25), 2.25, 1, 2.25, 6.0625, 2, 3};
  const std::vector<float> results = download(device, y);
  for (u64 i = 0; i < 10; ++i) CHECK(results[i] == doctest::Approx(expected[i]).epsilon(1e-6));
}

/// Pieces of every size, at odd offsets, with more in flight than any backend stages.
void check_transfers(Device& device) {
  constexpr u64 kSize = 3'000'001;
  const Tensor x = counting(device, kSize);
  std::vector<float> expected(kSize);
  std::iota(expected.begin(), expected.end(), 0.0F);
  std::vector<float> piece;
  for (u64 i = 0, first = 1; i < 50; ++i, first += piece.size()) {
    piece.assign(i % 10 == 0 ? 300'003 : 1 + i * i * 7, -static_cast<float>(i));
    upload(device, x.view(first, 1, piece.size()), piece.data());
    std::ranges::copy(piece, expected.begin() + first);
  }
  fill(device, x.view(1'900'001, 1, 600'000), 2.5F);
  std::fill_n(&expected[1'900'001], 600'000, 2.5F);
  copy(device, x.view(3, 1, 550'000), x.view(2'400'001, 1, 550'000));
  std::copy_n(&expected[3], 550'000, &expected[2'400'001]);
  CHECK(download(device, x) == expected);
}

/// An upload must not overtake queued work that reads its target.
void check_order(Device& device) {
  constexpr u64 kRows = 40;
  constexpr u64 kColumns = 20'000;
  const Tensor staged = make_tensor(device, 1, kColumns);
  const Tensor kept = make_tensor(device, kRows, kColumns);
  std::vector<float> expected;
  for (u64 row = 0; row < kRows; ++row) {
    const std::vector<float> values(kColumns, static_cast<float>(row));
    upload(device, staged, values.data());
    copy(device, staged, kept.slice_rows(row, 1));
    expected.insert(expected.end(), values.begin(), values.end());
  }
  CHECK(download(device, kept) == expected);
}

/// On a fresh device the step is the first to use its kernel and its product.
void check_recording(Device& device) {
  const Tensor x = counting(device, 4);
  const Tensor ones = make_tensor(device, 1, 2);
  const Tensor reversed = zeros(device, 1, 4);
  const Tensor sums = zeros(device, 2, 4);
  const auto replay = device.record([&] {
    fill(device, ones, 1);
    launch(device, test_kernels(), "reverse_fours", {1, 1}, {x, reversed});
    matmul(device, ones, reversed, sums, {.transpose_a = true, .accumulate = true});
    copy(device, reversed, x);
  });
  CHECK(download(device, sums) == std::vector<float>(8, 0));
  for (int step = 0; step < 3; ++step) replay();
  CHECK(download(device, sums) == std::vector<float>{6, 5, 4, 3, 6, 5, 4, 3});
  CHECK(device.time(replay) > 0);
  CHECK(download(device, sums) == std::vector<float>(8, 6));
}

void check_accounting(Device& device) {
  const u64 before = device.status().allocated_bytes;
  {
    const Tensor held = make_tensor(device, 1000, 1000);
    CHECK(device.status().allocated_bytes == before + 4'000'000);
  }
  CHECK(device.status().allocated_bytes == before);
  CHECK(device.status().peak_allocated_bytes >= before + 4'000'000);

  const u64 too_many = 2 * device.info().memory_bytes;
  const std::string message = error_of([&] { device.allocate(too_many); });
  CHECK_CONTAINS(message, "(" + std::to_string(too_many) + " bytes) needed");
  CHECK_CONTAINS(message, " bytes) free of ");
  CHECK(download(device, zeros(device, 1, 2)) == std::vector<float>{0, 0});
}

/// Past the point where the queue is paced.
void check_totals(Device& device) {
  if (device.info().backend == "cpu") return;
  const Tensor x = counting(device, 4);
  const Tensor y = zeros(device, 1, 4);
  const auto step = [&] {
    fill(device, y, 1);
    launch(device, test_kernels(), "reverse_fours", {1, 1}, {x, y});
    copy(device, y, x);
  };
  const DeviceStatus before = device.status();
  const auto replay = device.record(step);
  step();
  for (int round = 0; round < 300; ++round) replay();
  CHECK(device.status().waited_seconds > before.waited_seconds);
  CHECK(download(device, x) == std::vector<float>{3, 2, 1, 0});
  upload(device, y, std::array<float, 4>{}.data());
  device.synchronize();
  const DeviceStatus after = device.status();
  CHECK(after.launches - before.launches == 903);
  CHECK(after.uploaded_bytes - before.uploaded_bytes == 16);
  CHECK(after.waits - before.waits == 2);
}

}  // namespace

void check_memory_limit(FunctionRef<std::shared_ptr<Device>()> open) {
  const ScopedVariable limit("WEFT_DEVICE_MEMORY", "1000000");
  const auto device = open();
  const auto held = device->allocate(600'000);
  CHECK(device->status().free_bytes == 400'000);
  const std::string message = error_of([&] { device->allocate(400'004); });
  CHECK_CONTAINS(message, "(400004 bytes) needed");
  CHECK_CONTAINS(message, "(400000 bytes) free");
  CHECK_CONTAINS(message, "a higher WEFT_DEVICE_MEMORY");
  CHECK(device->allocate(400'000)->bytes() == 400'000);
  const ScopedVariable mistaken("WEFT_DEVICE_MEMORY", "4GB");
  CHECK_FAILS_WITH(open(), "WEFT_DEVICE_MEMORY is '4GB'");
}

void check_dialect(Device& device) {
  check_places(device);
  check_arguments(device);
  check_barriers(device);
  check_vectors(device);
  check_mathematics(device);
  check_waves(device);
  check_tile_product(device);
}

void check_device_interface(Device& device) {
  check_recording(device);
  check_transfers(device);
  check_order(device);
  check_accounting(device);
  check_totals(device);
}

double product_error(Device& device, u64 m, u64 n, u64 k) {
  const Random random(m + n + k);
  const u64 side = std::max({m, n, k}) + 3;
  std::vector<float> values(3 * side * side);
  for (u64 i = 0; i < values.size(); ++i) values[i] = random.symmetric(i, 1);
  const Tensor all = make_tensor(device, 3 * side, side);
  const auto block = [&](u64 which, u64 rows, u64 columns, bool transpose) {
    if (transpose) std::swap(rows, columns);
    return all.slice_rows(which * side, rows).slice_columns(1, columns);
  };
  const auto at = [&](u64 which, u64 row, u64 column, bool transpose) {
    if (transpose) std::swap(row, column);
    return (which * side + row) * side + 1 + column;
  };

  double worst = 0;
  for (u32 form = 0; form < 8; ++form) {
    const MatmulOptions options{(form & 1) != 0, (form & 2) != 0, (form & 4) != 0};
    std::vector<float> start = values;
    std::vector<double> expected(values.begin(), values.end());
    for (u64 i = 0; i < m * n; ++i) {
      const u64 result = at(2, i / n, i % n, false);
      if (!options.accumulate) {
        start[result] = NAN;
        expected[result] = 0;
      }
      for (u64 j = 0; j < k; ++j) {
        expected[result] += double{values[at(0, i / n, j, options.transpose_a)]} *
                            values[at(1, j, i % n, options.transpose_b)];
      }
    }
    upload(device, all, start.data());
    matmul(device, block(0, m, k, options.transpose_a), block(1, k, n, options.transpose_b),
           block(2, m, n, false), options);
    const std::vector<float> results = download(device, all);
    for (u64 i = 0; i < results.size(); ++i) {
      if (std::isnan(results[i])) return INFINITY;
      worst = std::max(worst, std::abs(results[i] - expected[i]));
    }
  }
  return worst;
}

}  // namespace weft::test
