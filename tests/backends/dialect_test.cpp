#include <bit>
#include <cmath>
#include <numeric>

#include "test_kernels.h"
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

void check_mathematics(Device& device) {
  const Tensor y = make_tensor(device, 1, 10);
  launch(device, test_kernels(), "evaluate", {1, 1}, {y, 2.25F});
  const std::vector<double> expected{
      1.5, std::exp(2.25), std::log(2.25), std::log(3.25), 2.25, 1, 2.25, 6.0625, 2, 3};
  const std::vector<float> results = download(device, y);
  for (u64 i = 0; i < 10; ++i) CHECK(results[i] == doctest::Approx(expected[i]).epsilon(1e-6));
}

}  // namespace

TEST_CASE("every word of the dialect means the same on each backend") {
  on_each_backend([](Device& device) {
    check_places(device);
    check_arguments(device);
    check_barriers(device);
    check_vectors(device);
    check_mathematics(device);
  });
}

TEST_CASE("the CPU names a barrier that not all items reach, and carries on") {
  const auto device = open_device("cpu", {.threads = 1});
  const Tensor passed = zeros(*device, 1, 8);
  CHECK_FAILS_WITH(launch(*device, test_kernels(), "skip_barrier", {1, 8}, {passed, 0U}),
                   "skip_barrier: items 0 and 1 of group 0");
  CHECK_FAILS_WITH(launch(*device, test_kernels(), "skip_barrier", {1, 8}, {passed, 5U}),
                   "items 0 and 5");
  check_barriers(*device);
}

TEST_CASE("a launch is checked against the kernel's signature") {
  const auto device = open_device("cpu");
  const Tensor y = make_tensor(*device, 1, 10);
  const auto run = [&](const char* name, Grid grid, std::initializer_list<Argument> arguments) {
    return error_of([&] { launch(*device, test_kernels(), name, grid, arguments); });
  };
  CHECK_CONTAINS(run("evaluat", {1, 1}, {y, 1.0F}), "test_kernels has no kernel named evaluat");
  CHECK_CONTAINS(run("evaluate", {1, 1}, {y}), "takes 2 arguments, not 1");
  CHECK_CONTAINS(run("evaluate", {1, 1}, {y, 1U}), "argument 2 must be a float");
  CHECK_CONTAINS(run("evaluate", {1, 257}, {y, 1.0F}), "1 to 256 items, not 257");
}

}  // namespace weft::test
