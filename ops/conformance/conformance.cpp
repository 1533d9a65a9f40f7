#include "weft/ops/conformance/conformance.h"

#include "weft/ops/conformance/cases.h"
#include "weft/support/fail.h"

namespace weft {

std::vector<Check> conformance_checks(bool small) {
  conformance::Cases cases;
  conformance::add_dense_cases(cases);
  conformance::add_halves_cases(cases);
  conformance::add_elementwise_cases(cases);
  conformance::add_interaction_cases(cases);
  conformance::add_image_cases(cases);
  conformance::add_loss_cases(cases);
  conformance::add_optimizer_cases(cases);
  conformance::add_embedding_cases(cases);
  conformance::add_ranking_cases(cases);
  conformance::add_sequence_cases(cases);

  std::vector<Check> checks;
  checks.reserve(cases.size());
  for (const conformance::Case& each : cases) {
    const auto run = [each, small](Device& device) {
      conformance::Trial trial(device, each.name, small);
      try {
        each.run(trial);
        trial.settle();
      } catch (const std::exception& error) {
        trial.expect_that(false, error.what());
      }
      return trial.result();
    };
    checks.push_back({each.name, run});
  }
  return checks;
}

std::vector<Check> checks_named(std::vector<Check> checks, const std::string& part) {
  std::erase_if(checks, [&](const Check& check) { return check.name.find(part) == part.npos; });
  require(!checks.empty(), "no check has \"{}\" in its name", part);
  return checks;
}

std::vector<CheckResult> run_conformance(Device& device, const ConformanceOptions& options) {
  std::vector<CheckResult> results;
  for (const Check& check : checks_named(conformance_checks(options.small), options.only)) {
    results.push_back(check.run(device));
  }
  return results;
}

}  // namespace weft
