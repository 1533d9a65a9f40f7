#include "weft/ops/conformance/conformance.h"

#include "weft/ops/conformance/cases.h"
#include "weft/support/fail.h"

namespace weft {

std::vector<CheckResult> run_conformance(Device& device, const ConformanceOptions& options) {
  conformance::Cases cases;
  conformance::add_dense_cases(cases);
  conformance::add_elementwise_cases(cases);
  conformance::add_interaction_cases(cases);
  conformance::add_image_cases(cases);
  conformance::add_loss_cases(cases);
  conformance::add_optimizer_cases(cases);
  conformance::add_embedding_cases(cases);

  std::vector<CheckResult> results;
  for (const conformance::Case& check : cases) {
    if (check.name.find(options.only) == std::string::npos) continue;
    conformance::Trial trial(device, check.name, options.small);
    try {
      check.run(trial);
      trial.settle();
    } catch (const std::exception& error) {
      trial.expect_that(false, error.what());
    }
    results.push_back(trial.result());
  }
  require(!results.empty(), "conformance: no check has \"{}\" in its name", options.only);
  return results;
}

}  // namespace weft
