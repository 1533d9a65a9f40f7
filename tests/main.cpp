// doctest cannot skip a case that has started, and would count it as passed. Here a case that
// lacked a backend and checked nothing is skipped. One that ran elsewhere is counted as skipped on
// that backend.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "weft/tests/skips.h"

namespace {

bool all_skipped = false;

struct SkipCountingReporter : doctest::ConsoleReporter {
  using ConsoleReporter::ConsoleReporter;

  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    ConsoleReporter::test_case_end(stats);
    const auto lacked = std::exchange(weft::test::skipped_backends, {});
    if (!lacked.empty() && stats.numAssertsCurrentTest == 0 && stats.testCaseSuccess) ++unrun;
    for (const auto& [backend, reason] : lacked) {
      ++skips[backend].cases;
      skips[backend].reason = reason;
    }
  }

  void test_run_end(const doctest::TestRunStats& stats) override {
    doctest::TestRunStats ran = stats;
    ran.numTestCasesPassingFilters -= unrun;
    all_skipped = unrun > 0 && ran.numTestCasesPassingFilters == 0;
    if (!all_skipped) ConsoleReporter::test_run_end(ran);
    for (const auto& [backend, skip] : skips) {
      s << "SKIPPED on " << backend << ": " << skip.cases << " of "
        << stats.numTestCasesPassingFilters << " cases: " << skip.reason << "\n";
    }
  }

  struct Skip {
    unsigned cases = 0;
    std::string reason;
  };
  std::map<std::string, Skip> skips;
  unsigned unrun = 0;
};

}  // namespace

int main(int argc, char** argv) {
  constexpr int kSkippedStatus = 77;
  doctest::registerReporter<SkipCountingReporter>("skips", 0, true);
  doctest::Context context(argc, argv);
  context.addFilter("reporters", "skips");
  const int status = context.run();
  return status == 0 && all_skipped ? kSkippedStatus : status;
}
