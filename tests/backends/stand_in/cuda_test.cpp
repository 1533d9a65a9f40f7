#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "each precision reaches cuBLAS") {
  const auto error_in = [](Precision precision) {
    return product_error(*open({.precision = precision}), 19, 33, 7);
  };
  CHECK(error_in(Precision::fp32) < 1e-5);
  for (const Precision eleven_bits : {Precision::tf32, Precision::fp16}) {
    CHECK(error_in(eleven_bits) > 1e-4);
    CHECK(error_in(eleven_bits) < 2e-3);
  }
  CHECK(error_in(Precision::bf16) > 2e-3);
  CHECK(error_in(Precision::bf16) < 2e-2);
}

TEST_CASE_FIXTURE(StandIn, "an old card or driver is explained") {
  gpus.settings.architecture = "sm_30";
  CHECK_FAILS_WITH(plugin_backend().devices(), "stand-in is sm_30, and this build starts at");
  gpus.settings.version = 10'020;
  CHECK_FAILS_WITH(plugin_backend().devices(), "the driver runs CUDA 10.2 at most");
}

}  // namespace weft::test
