#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/runtime/device.h"

namespace weft::bench {

/// What verifying one case on one device has found.
class Check {
 public:
  explicit Check(Precision precision) : exact_(precision == Precision::fp32) {}

  /// Fails unless `error` is within the tolerance for the device's precision. NaN fails.
  void expect(std::string_view what, double error, double fp32_tolerance, double other_tolerance);
  /// Fails unless each value is close to the expected one, measured by the typical size of those.
  void expect_values(std::string_view what, std::span<const double> seen,
                     std::span<const double> expected);

  /// Adds to the fingerprint something that makes this work what it is.
  void identify(std::span<const std::byte> bytes);
  void identify(std::string_view text) { identify(std::as_bytes(std::span(text))); }

  /// Runs a step of the work under test, and keeps the time of the first.
  void step(FunctionRef<void()> work);

  bool passed() const { return failure_.empty(); }
  /// The first thing that was wrong.
  const std::string& failure() const { return failure_; }
  double largest_error() const { return largest_error_; }
  std::string fingerprint() const;
  double first_step_seconds() const { return first_step_seconds_.value_or(0); }

  std::optional<double> first_loss;

 private:
  bool exact_;
  std::string failure_;
  double largest_error_ = 0;
  u64 hash_ = 0;
  std::optional<double> first_step_seconds_;
};

}  // namespace weft::bench
