#include <cmath>

#include "weft/tests/backends.h"
#include "weft/tests/backends/training_run.h"

namespace weft::test {
namespace {

double largest_gap(const std::vector<double>& one, const std::vector<double>& other) {
  REQUIRE(one.size() == other.size());
  double gap = 0;
  for (std::size_t i = 0; i < one.size(); ++i) {
    if (!(std::abs(one[i] - other[i]) <= gap)) gap = std::abs(one[i] - other[i]);
    if (std::isnan(gap)) break;
  }
  return gap;
}

}  // namespace

TEST_CASE("200 steps follow the CPU's, and a model trained on either predicts alike on the other") {
  const auto cpu = open_device("cpu");
  for (const std::string backend : {"opencl", "cuda", "hip"}) {
    const auto device = open_or_skip(backend);
    if (!device) continue;
    for (const FirstLayer form : {FirstLayer::each_sample, FirstLayer::each_distinct_id}) {
      INFO(backend << ", first layer form " << static_cast<int>(form));
      const TrainingRun on_cpu(*cpu, "wide-deep", form, 200);
      const TrainingRun on_device(*device, "wide-deep", form, 200);
      on_device.check_follows(on_cpu, 1e-3);
      for (const TrainingRun* run : {&on_cpu, &on_device}) {
        CHECK(largest_gap(run->predictions_on(*cpu), run->predictions_on(*device)) <= 1e-5);
      }
    }
  }
}

}  // namespace weft::test
