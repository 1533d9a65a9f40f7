#include "weft/backends/cuda/fit.h"
#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

std::vector<const Module*> vendor_modules() { return {}; }

TEST_CASE_FIXTURE(StandIn, "a recent card offers every precision") {
  CHECK(open()->info().precisions.size() == 4);
}

TEST_CASE("a card with only PTX needs a driver as new as the toolkit") {
  const std::array built{75, 80, 90, 100};
  for (const int capability : {75, 89, 103}) {
    CHECK(gpu::cuda_shortcoming(capability, 12'080, 12'090, built).empty());
  }
  CHECK(gpu::cuda_shortcoming(120, 12'090, 12'090, built).empty());
  CHECK_CONTAINS(gpu::cuda_shortcoming(120, 12'080, 12'090, built),
                 "only PTX of CUDA 12.9, and a driver for CUDA 12.8 refuses that");
}

TEST_CASE_FIXTURE(StandIn, "an old card or driver is explained") {
  gpus.settings.architecture = "sm_30";
  CHECK_FAILS_WITH(plugin_backend().devices(), "stand-in is sm_30, and this build starts at");
  gpus.settings.version = 10'020;
  CHECK_FAILS_WITH(plugin_backend().devices(), "the driver runs CUDA 10.2 at most");
}

}  // namespace weft::test
