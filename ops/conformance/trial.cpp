#include "weft/ops/conformance/trial.h"

#include <bit>
#include <cmath>
#include <limits>

#include "weft/support/fail.h"

namespace weft::conformance {
namespace {

constexpr u32 kGuardBits = 0x7fc5a5a5;
constexpr u64 kGuardElements = 64;
constexpr double kPoison = std::numeric_limits<double>::quiet_NaN();

}  // namespace

Tolerance for_sum(u64 terms) { return {.scale = std::sqrt(std::max<u64>(terms, 1))}; }

Trial::Trial(Device& device, std::string name, bool small)
    : device_(&device), small_(small), result_{.name = std::move(name), .passed = true} {}

Tolerance Trial::for_product(u64 depth) const {
  Tolerance tolerance = for_sum(depth);
  const Precision precision = device_->options().precision;
  if (precision != Precision::fp32) tolerance.limit = precision == Precision::bf16 ? 3e-2 : 4e-3;
  return tolerance;
}

std::vector<Size> Trial::sizes(std::vector<Size> always, const std::vector<Size>& larger) const {
  if (!small_) always.insert(always.end(), larger.begin(), larger.end());
  return always;
}

void Trial::begin(std::string name, u64 columns) {
  settle();
  variant_ = std::move(name);
  aligned_ = columns % 16 == 0;
}

void Trial::begin(Size size) { begin(fmt::format("{}x{}", size.rows, size.columns), size.columns); }

void Trial::settle() {
  for (const Guarded& tensor : tensors_) {
    std::vector<u32> now(tensor.written.size());
    download(*device_, tensor.whole, now.data());
    const Tensor& inner = tensor.inner;
    for (u64 i = 0; i < now.size(); ++i) {
      if (now[i] == tensor.written[i]) continue;
      const u64 from_start = i - inner.offset();
      const bool inside = i >= inner.offset() && from_start < inner.rows() * inner.stride() &&
                          from_start % inner.stride() < inner.columns();
      if (inside && tensor.may_change) continue;
      expect_that(false, fmt::format("a write {} of {}, {} elements from its start",
                                     inside ? "to an input" : "outside a tensor", inner.shape(),
                                     static_cast<std::int64_t>(from_start)));
      break;
    }
  }
  tensors_.clear();
}

u64 Trial::random_below(u64 limit) { return random_.bits(draws_++) % limit; }

Matrix Trial::random(u64 rows, u64 columns, float low, float high) {
  return tabulate(rows, columns,
                  [&](u64, u64) { return low + (high - low) * random_.uniform(draws_++); });
}

Tensor Trial::place(const Matrix& values, u64 padding) {
  if (values.rows == 0) return {};
  const u64 offset = kGuardElements + (aligned_ ? 0 : 1 + tensors_.size() % 3);
  const u64 stride = values.columns + padding;
  const u64 size = offset + values.rows * stride + kGuardElements;
  const Tensor whole = make_tensor(*device_, 1, size);
  Tensor inner = whole.view(offset, values.rows, stride).slice_columns(0, values.columns);
  tensors_.push_back({whole, inner, std::vector<u32>(size, kGuardBits)});
  set(inner, values);
  return inner;
}

// Tensors of one call differ in stride, or an op that mixed them up would pass.
Tensor Trial::place(const Matrix& values) {
  return place(values, aligned_ ? 0 : 1 + tensors_.size() % 5);
}

Tensor Trial::place_contiguous(const Matrix& values) { return place(values, 0); }

Tensor Trial::poisoned(u64 rows, u64 columns) { return place(Matrix(rows, columns, kPoison)); }

Tensor Trial::poisoned_contiguous(u64 rows, u64 columns) {
  return place_contiguous(Matrix(rows, columns, kPoison));
}

Trial::Guarded* Trial::find(const Tensor& tensor) {
  for (Guarded& guarded : tensors_) {
    if (&guarded.whole.buffer() == &tensor.buffer()) return &guarded;
  }
  return nullptr;
}

void Trial::set(const Tensor& tensor, const Matrix& values) {
  const std::vector<float> narrowed(values.values.begin(), values.values.end());
  set_words(tensor, narrowed.data());
}

void Trial::set_words(const Tensor& tensor, const void* words) {
  Guarded* const guarded = find(tensor);
  require(guarded != nullptr, "conformance: the tensor is not of this trial");
  if (tensor.size() > 0) {
    for (u64 row = 0; row < tensor.rows(); ++row) {
      std::memcpy(&guarded->written[tensor.offset() + row * tensor.stride()],
                  static_cast<const u32*>(words) + row * tensor.columns(),
                  tensor.columns() * Tensor::kElementBytes);
    }
  }
  upload(*device_, guarded->whole, guarded->written.data());
}

void Trial::allow_writes(const Tensor& tensor) {
  if (Guarded* guarded = find(tensor)) guarded->may_change = true;
}

Matrix Trial::read(const Tensor& tensor) {
  if (tensor.size() == 0) return {tensor.rows(), tensor.columns()};
  allow_writes(tensor);
  std::vector<float> values((tensor.rows() - 1) * tensor.stride() + tensor.columns());
  device_->read(tensor.buffer(), tensor.offset() * Tensor::kElementBytes, values.data(),
                values.size() * Tensor::kElementBytes);
  return receive(tensor.rows(), tensor.columns(), values.data(), tensor.stride());
}

Matrix Trial::receive(u64 rows, u64 columns, const float* values, u64 stride) {
  return tabulate(rows, columns, [&](u64 i, u64 j) {
    const float value = values[i * stride + j];
    result_.digest = mix64(result_.digest + std::bit_cast<u32>(value) + 1);
    return value;
  });
}

void Trial::expect(std::string_view what, const Matrix& actual, const Matrix& reference,
                   Tolerance tolerance) {
  if (actual.values.size() != reference.values.size()) {
    return expect_that(false, fmt::format("{} is {}x{}, not {}x{}", what, actual.rows,
                                          actual.columns, reference.rows, reference.columns));
  }
  for (u64 i = 0; i < actual.values.size(); ++i) {
    const double got = actual.values[i];
    const double wanted = reference.values[i];
    const double error = std::abs(got - wanted) / std::max(std::abs(wanted), tolerance.scale);
    // The largest double stands for a NaN, which neither compares nor fits in JSON.
    result_.error =
        std::max(result_.error, std::isfinite(error) ? error : std::numeric_limits<double>::max());
    if (error <= tolerance.limit || !result_.passed) continue;
    expect_that(false, fmt::format("{}[{}][{}] is {:.9g}, not {:.9g}", what, i / actual.columns,
                                   i % actual.columns, got, wanted));
  }
}

void Trial::expect(std::string_view what, const Tensor& actual, const Matrix& reference,
                   Tolerance tolerance) {
  expect(what, read(actual), reference, tolerance);
}

void Trial::expect_that(bool condition, std::string_view problem) {
  if (condition || !result_.passed) return;
  result_.passed = false;
  result_.detail = fmt::format("{}{}{}", variant_, variant_.empty() ? "" : ": ", problem);
}

}  // namespace weft::conformance
