#pragma once

#include "test_kernels.h"
#include "weft/backends/plugin.h"
#include "weft/tests/backends.h"
#include "weft/tests/backends/device_checks.h"
#include "weft/tests/backends/stand_in/simulator.h"

const weft::Module& op_kernels();

namespace weft::test {

/// A fresh simulator. The test fails if the host code breaks a rule or releases less than it took.
class StandIn {
 public:
  StandIn() {
    gpus = {};
    gpus.settings.modules = {&op_kernels(), &test_kernels()};
    // The host code asks this folder which cards rocBLAS has kernels for.
    rocblas_kernels.write("TensileLibrary_lazy_" WEFT_BUILT_AMD_CARD ".dat", "");
  }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() {
    for (const std::string& broken : gpus.broken_rules) FAIL_CHECK(broken);
    CHECK(gpus.leaks() == 0);
    // Neither vendor's calls may leave the second card current.
    CHECK(std::ranges::count(gpus.current_cards, 1) == 0);
  }

  /// The second card, which no call reaches by default.
  static std::shared_ptr<Device> open(const DeviceOptions& options = {}) {
    REQUIRE(plugin_backend().devices().size() == 2);
    return plugin_backend().open(1, options, make_threads());
  }

  stand_in::Simulator& gpus = stand_in::simulator();
  TempDir rocblas_kernels;

 private:
  ScopedVariable rocblas_folder_{"ROCBLAS_TENSILE_LIBPATH", rocblas_kernels.path().c_str()};
  ScopedVariable gemm_choice_{"WEFT_GEMM", nullptr};
};

}  // namespace weft::test
