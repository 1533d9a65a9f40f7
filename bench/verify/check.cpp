#include "weft/bench/verify/check.h"

#include <xxhash.h>

#include <cmath>

#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft::bench {

void Check::expect(std::string_view what, double error, double fp32_tolerance,
                   double other_tolerance) {
  const double tolerance = exact_ ? fp32_tolerance : other_tolerance;
  if (std::isfinite(error)) largest_error_ = std::max(largest_error_, error);
  if (error <= tolerance || !passed()) return;
  failure_ = fmt::format("{}: off the reference by {:.3g}, and at most {:g} is allowed", what,
                         error, tolerance);
}

void Check::expect_values(std::string_view what, std::span<const double> seen,
                          std::span<const double> expected) {
  require(seen.size() == expected.size(), "{}: {} values where the reference has {}", what,
          seen.size(), expected.size());
  double squares = 0;
  double worst = 0;
  for (std::size_t i = 0; i < seen.size(); ++i) {
    squares += expected[i] * expected[i];
    const double error = std::abs(seen[i] - expected[i]);
    if (error > worst || std::isnan(error)) worst = error;
  }
  const double typical = std::sqrt(squares / static_cast<double>(seen.size()));
  expect(what, worst / std::max(typical, 1e-3), 1e-3, 0.1);
}

void Check::identify(std::span<const std::byte> bytes) {
  hash_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash_);
}

void Check::step(FunctionRef<void()> work) {
  const double start = now_seconds();
  work();
  if (!first_step_seconds_) first_step_seconds_ = now_seconds() - start;
}

std::string Check::fingerprint() const { return fmt::format("{:016x}", hash_); }

}  // namespace weft::bench
