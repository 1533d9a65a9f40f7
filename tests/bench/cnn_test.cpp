#include <fmt/core.h>

#include "weft/backends/cpu/gemm.h"
#include "weft/bench/request.h"
#include "weft/bench/results/describe.h"
#include "weft/tests/backends.h"
#include "weft/tests/data/idx_files.h"

namespace weft::bench {
namespace {

/// Images of 10×8 whose class is the third of them that is lit. The rest is blank, as in MNIST.
void write_lit_thirds(const test::TempDir& folder, const std::string& part, u32 count) {
  std::string pixels;
  std::string labels;
  for (u32 image = 0; image < count; ++image) {
    labels += static_cast<char>(image % 3);
    for (u32 i = 0; i < 80; ++i)
      pixels += static_cast<char>(i / 27 == image % 3 ? 200 + (i * 7 + image) % 50 : 0);
  }
  folder.write(part + "-images-idx3-ubyte", test::idx_bytes({count, 10, 8}, pixels));
  folder.write(part + "-labels-idx1-ubyte", test::idx_bytes({count}, labels));
}

}  // namespace

TEST_CASE("cnn trains on IDX files and is scored on their test images, on every backend") {
  const test::TempDir folder;
  write_lit_thirds(folder, "train", 40);
  write_lit_thirds(folder, "t10k", 9);
  for (const std::string backend : {"cpu", "opencl", "cuda", "hip"}) {
    if (!test::open_or_skip(backend)) continue;
    Request request{
        .fields = {{"batch_size", {"8"}}}, .backends = {backend}, .runs = 1, .steps = 12};
    request.set("data", folder.path());
    const Result result = run_benchmark(request).results.at(0);
    INFO(backend << ": " << result.message);
    CHECK(result.timed());
    CHECK(result.spec.samples == 40);
    CHECK(result.epochs == 4.0);
    CHECK(result.test_accuracy == 1.0);
    CHECK_CONTAINS(to_text(results_table({result})), "100.00% after 4.00 epochs");
  }
  CHECK_FAILS_WITH(make_plan({.suite = "embedding", .image_folder = folder.path()}),
                   "--data holds images for the cnn workload");
}

TEST_CASE(
    "the precision suite shows the loss beside the speed, where the device has the precision") {
  const ResultFile file = run_benchmark({.suite = "precision",
                                         .fields = {{"samples", {"8"}}, {"table_scale", {"0.002"}}},
                                         .backends = {"cpu"},
                                         .runs = 1,
                                         .steps = 2});
  REQUIRE(file.results.size() == 16);
  const std::string table = to_text(results_table(file.results));
  for (const Result& result : file.results) {
    INFO(describe(result.spec) << ": " << result.message);
    const std::string& precision = result.spec.precision;
    const bool offered = precision == "fp32" || (precision == "bf16" && cpu::has_bf16());
    CHECK(result.status == (offered ? kOk : kUnavailable));
    if (result.timed()) CHECK_CONTAINS(table, fmt::format("{:.5f}", result.last_loss.value()));
  }
}

}  // namespace weft::bench
