#include "weft/runtime/gemm_contest.h"

#include "weft/ops/dense/dense.h"
#include "weft/support/fail.h"
#include "weft/tests/ops/devices.h"

namespace weft::test {
namespace {

/// Its library takes a tenth of the portable kernel's time, and then does `mischief`.
struct ContestedDevice : PortableDevice, GemmContest {
  ContestedDevice() : PortableDevice(open_device("cpu")) {}

  bool library_wins(const Gemm& /*problem*/, FunctionRef<bool()> measure) override {
    return measure();
  }

  bool gemm(const Gemm& problem) override {
    matmul(*inner, problem.a, problem.b, problem.c,
           {problem.transpose_a, problem.transpose_b, problem.accumulate});
    mischief(problem.c);
    seconds = 0.1;
    return true;
  }

  double time(FunctionRef<void()> work) override {
    seconds = 1;
    work();
    return seconds;
  }

  std::function<void(const Tensor&)> mischief = [](const Tensor&) {};
  double seconds = 0;
};

}  // namespace

TEST_CASE("the faster product wins only if it is right, though the real factors are zeros") {
  for (u32 form = 0; form < 8; ++form) {
    ContestedDevice device;
    const bool transpose_a = (form & 1) != 0;
    const bool transpose_b = (form & 2) != 0;
    const Gemm problem{transpose_a ? zeros(device, 30, 20) : zeros(device, 20, 30),
                       transpose_b ? zeros(device, 9, 30) : zeros(device, 30, 9),
                       zeros(device, 20, 9),
                       transpose_a,
                       transpose_b,
                       (form & 4) != 0};
    const auto wins = [&] { return prefers_library(device, problem, [](const Tensor&) {}); };
    CHECK(wins());
    device.mischief = [](const Tensor& c) { c.host_data()[c.size() - 1] += 1; };
    CHECK(!wins());
    device.mischief = [](const Tensor&) { fail(ErrorCode::device, "it did not compile"); };
    CHECK(!wins());
  }
}

}  // namespace weft::test
