#pragma once

#include "test_kernels.h"
#include "weft/backends/plugin.h"
#include "weft/ops/dense/dense.h"
#include "weft/tests/backends.h"
#include "weft/tests/backends/device_checks.h"
#include "weft/tests/backends/stand_in/host_forms.h"

const weft::Module& op_kernels();

namespace weft::test {

/// A fresh simulator. The test fails if the host code breaks a rule or releases less than it took.
class StandIn {
 public:
  StandIn() {
    gpus = {};
    gpus.current_cards.clear();
    gpus.error_unread = false;
    gpus.settings.loader = [this](const void* image) {
      return stand_in::load_host_forms(modules, image);
    };
    // The host code asks this folder which cards rocBLAS and hipBLASLt have kernels for.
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
  std::vector<const Module*> modules{&op_kernels(), &test_kernels()};
  TempDir rocblas_kernels;

 private:
  ScopedVariable rocblas_folder_{"ROCBLAS_TENSILE_LIBPATH", rocblas_kernels.path().c_str()};
  ScopedVariable lt_folder_{"HIPBLASLT_TENSILE_LIBPATH", rocblas_kernels.path().c_str()};
  ScopedVariable tf32_override_{"NVIDIA_TF32_OVERRIDE", nullptr};
  ScopedVariable graphs_{"WEFT_GRAPHS", nullptr};
  ScopedVariable gemm_choice_{"WEFT_GEMM", nullptr};
};

/// Adds 2 to a 1×1 tensor, by a fill, a kernel and a product.
struct AddTwo {
  explicit AddTwo(Device& device)
      : total(zeros(device, 1, 1)), step([&device, this, fours = zeros(device, 2, 4)] {
          fill(device, fours.slice_rows(0, 1), 1);
          launch(device, test_kernels(), "reverse_fours", {1, 1}, {fours, fours.slice_rows(1, 1)});
          const Tensor pair = fours.view(4, 1, 2);
          matmul(device, pair, pair, total, {.transpose_b = true, .accumulate = true});
        }) {}

  Tensor total;
  std::function<void()> step;
};

}  // namespace weft::test
