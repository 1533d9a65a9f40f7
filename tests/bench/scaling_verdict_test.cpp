#include "weft/bench/scaling.h"
#include "weft/tests/support.h"

namespace weft::test {

TEST_CASE("a second card pays only if the whole interval of a clean run says so") {
  const auto verdict = [](double low, double high, bool disturbed = false) {
    bench::Result two;
    two.spec.workload = "wide";
    two.spec.ranks = two.spec.batch_size = 2;
    two.gpu = true;
    two.disturbed = disturbed;
    bench::store({(low + high) / 2, low, high}, two.speedup, two.speedup_low, two.speedup_high);
    return bench::scaling_verdicts({two}).at(0);
  };
  CHECK_CONTAINS(verdict(1.6, 1.8), "A second card pays");
  CHECK_CONTAINS(verdict(1.4, 1.8), "may or may not");
  CHECK_CONTAINS(verdict(1.1, 1.4), "gains little");
  CHECK_CONTAINS(verdict(0.7, 0.9), "gains nothing");
  CHECK_CONTAINS(verdict(1.6, 1.8, /*disturbed=*/true), "cannot be judged");
}

}  // namespace weft::test
