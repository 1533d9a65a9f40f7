#include "weft/bench/request.h"
#include "weft/tests/backends.h"

namespace weft::bench {

TEST_CASE("the workloads on sequences are verified in whole sequences, on every backend") {
  for (const std::string backend : {"cpu", "opencl", "cuda", "hip"}) {
    if (!test::open_or_skip(backend)) continue;
    const ResultFile file = run_benchmark({.fields = {{"workload", {"lstm", "attention"}},
                                                      {"mode", {"train", "predict"}},
                                                      {"samples", {"150"}},
                                                      {"batch_size", {"100"}},
                                                      {"embedding_size", {"10"}},
                                                      {"table_scale", {"0.01"}}},
                                           .backends = {backend},
                                           .runs = 1,
                                           .steps = 1});
    REQUIRE(file.results.size() == 4);
    for (const Result& result : file.results) {
      INFO(backend << ", " << result.spec.workload << ": " << result.message);
      CHECK(result.timed());
      CHECK(result.spec.samples == 192);
      CHECK(result.spec.batch_size == 128);
    }
  }
}

}  // namespace weft::bench
