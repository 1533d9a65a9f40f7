#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

std::vector<const Module*> vendor_modules() { return {}; }

TEST_CASE_FIXTURE(StandIn, "a recent card offers every precision") {
  CHECK(open()->info().precisions.size() == 4);
}

TEST_CASE_FIXTURE(StandIn, "an old card or driver is explained") {
  gpus.settings.architecture = "sm_30";
  CHECK_FAILS_WITH(plugin_backend().devices(), "stand-in is sm_30, and this build starts at");
  gpus.settings.version = 10'020;
  CHECK_FAILS_WITH(plugin_backend().devices(), "the driver runs CUDA 10.2 at most");
}

}  // namespace weft::test
