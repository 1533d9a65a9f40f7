#include "weft/runtime/gemm_contest.h"

namespace weft {
namespace {

/// The first run may compile, and any other may be disturbed.
double least_seconds(Device& device, FunctionRef<void()> work) {
  double least = device.time(work);
  for (int run = 0; run < 3; ++run) least = std::min(least, device.time(work));
  return least;
}

}  // namespace

bool prefers_library(Device& device, const Gemm& problem,
                     FunctionRef<void(const Tensor&)> portable) {
  auto* const contest = dynamic_cast<GemmContest*>(&device);
  return contest == nullptr || contest->library_wins(problem, [&] {
    // The library needs another launch for the bias and ReLU, so it must win clearly.
    constexpr double kLibraryHandicap = 1.1;
    Gemm trial = problem;
    trial.c = zeros(device, problem.c.rows(), problem.c.columns());
    bool taken = false;
    const double library = least_seconds(device, [&] { taken = device.gemm(trial); });
    return taken && library * kLibraryHandicap < least_seconds(
                                                     device, [&] { portable(trial.c); });
  });
}

}  // namespace weft
