#include "weft/backends/opencl/gemm_verdicts.h"

#include <bit>

#include "weft/backends/opencl/blas.h"
#include "weft/backends/opencl/cache_entry.h"
#include "weft/backends/plugin.h"

namespace weft::opencl {

bool GemmVerdicts::library_wins(const Gemm& problem, FunctionRef<bool()> measure) {
  // Below this, launches cost more than arithmetic, and compiling CLBlast would never pay.
  constexpr u64 kBitsWorthMeasuring = 25;
  const auto bits = [](u64 size) -> u64 { return std::bit_width(size); };
  const u64 depth = problem.transpose_a ? problem.a.rows() : problem.a.columns();
  const ShapeClass shape{problem.transpose_a, problem.transpose_b, bits(problem.c.rows()),
                         bits(problem.c.columns()), bits(depth)};
  if (const auto known = verdicts_.find(shape); known != verdicts_.end()) return known->second;
  const bool wins =
      shape[2] + shape[3] + shape[4] >= kBitsWorthMeasuring && recall_or(shape, measure);
  verdicts_[shape] = wins;
  describe();
  return wins;
}

bool GemmVerdicts::recall_or(const ShapeClass& shape, FunctionRef<bool()> measure) const {
  std::string recipe = fmt::format("gemm\n{}\n{}\n{}\n{}\n", WEFT_PLUGIN_VERSION, info_.name,
                                   info_.driver, Blas::version());
  for (const u64 part : shape) recipe += fmt::format("{} ", part);
  const CacheEntry entry(recipe);
  if (const std::string kept = entry.load(); !kept.empty()) return kept == "library";
  const bool wins = measure();
  entry.store(wins ? "library" : "portable");
  return wins;
}

void GemmVerdicts::describe() {
  u64 wins = 0;
  for (const auto& [shape, library] : verdicts_) wins += library ? 1 : 0;
  info_.gemm = wins == 0
                   ? "portable kernel"
                   : fmt::format("{}, untuned, for {} of {} shapes; portable kernel for any others",
                                 Blas::version(), wins, verdicts_.size());
}

}  // namespace weft::opencl
