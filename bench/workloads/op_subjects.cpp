#include <algorithm>
#include <array>

#include "weft/bench/workloads/subject.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/dense/halves.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

std::vector<float> random_floats(u64 count, u64 seed) {
  std::vector<float> values(count);
  const Random random(seed);
  for (u64 i = 0; i < count; ++i) values[i] = random.symmetric(i, 1);
  return values;
}

/// A step is one call, and counts as one sample.
class OpSubject : public Subject {
 public:
  explicit OpSubject(Device& device) : device_(device) {}

  u64 run(u64 steps) final {
    for (u64 step = 0; step < steps; ++step) call();
    device_.synchronize();
    return steps;
  }

 protected:
  virtual void call() = 0;

  Device& device_;
};

struct ProductShape {
  std::array<u64, 3> sizes{};  ///< m, n and k.
  bool transpose_a = false;
  bool transpose_b = false;
};

ProductShape parse_product_shape(const std::string& text) {
  const std::vector<std::string> halves = split_text(lowered(text), ":");
  const std::vector<std::string> sizes = split_text(halves[0], "x");
  const std::string form = halves.size() > 1 ? halves[1] : "nn";
  ProductShape shape{.transpose_a = form.starts_with('t'), .transpose_b = form.ends_with('t')};
  bool valid = halves.size() <= 2 && sizes.size() == 3 && is_one_of(form, "nn nt tn tt");
  for (std::size_t i = 0; valid && i < 3; ++i) {
    shape.sizes[i] = parse_count(sizes[i]).value_or(0);
    valid = shape.sizes[i] > 0 && shape.sizes[i] >> 31 == 0;
  }
  require(valid,
          "a matrix multiplication's shape is MxNxK, then :NN, :NT or :TN, as in 1024x256x400:NT, "
          "not {}",
          shown(text));
  return shape;
}

class ProductSubject final : public OpSubject {
 public:
  ProductSubject(Device& device, const std::string& text)
      : OpSubject(device), shape_(parse_product_shape(text)) {
    const auto [m, n, k] = shape_.sizes;
    a_ = shape_.transpose_a ? make_tensor(device, k, m) : make_tensor(device, m, k);
    b_ = shape_.transpose_b ? make_tensor(device, n, k) : make_tensor(device, k, n);
    c_ = zeros(device, m, n);
    upload(device, a_, random_floats(a_.size(), 1).data());
    upload(device, b_, random_floats(b_.size(), 2).data());
    factors_ = {as_factor(device, a_), as_factor(device, b_)};
  }

  /// c · v must be a · (b · v), which tests every element at the cost of reading it.
  void verify(Check& check) override {
    check.step([&] { run(1); });
    const std::vector<float> draws = random_floats(c_.columns(), 3);
    const std::vector<double> v(draws.begin(), draws.end());
    check.expect_values("the product", times(c_, false, v),
                        times(a_, shape_.transpose_a, times(b_, shape_.transpose_b, v)));
  }

 private:
  void call() override {
    matmul(device_, factors_[0], factors_[1], c_,
           {.transpose_a = shape_.transpose_a, .transpose_b = shape_.transpose_b});
  }

  std::vector<double> times(const Tensor& x, bool transpose, const std::vector<double>& v) const {
    const std::vector<float> elements = download(device_, x);
    std::vector<double> product(transpose ? x.columns() : x.rows());
    for (u64 i = 0; i < x.rows(); ++i) {
      for (u64 j = 0; j < x.columns(); ++j)
        product[transpose ? j : i] += elements[i * x.columns() + j] * v[transpose ? i : j];
    }
    return product;
  }

  ProductShape shape_;
  Tensor a_;
  Tensor b_;
  Tensor c_;
  std::array<Tensor, 2> factors_;
};

u64 parse_mebibytes(const std::string& text) {
  const u64 count = parse_count(text).value_or(0);
  require(count > 0 && count >> 31 == 0, "a copy's shape is its size in MiB, not {}", shown(text));
  return count << 20;
}

/// Within the device, or from the host to it.
template <bool kFromHost>
class CopySubject final : public OpSubject {
 public:
  CopySubject(Device& device, const std::string& text)
      : OpSubject(device),
        target_(zeros(device, 1, parse_mebibytes(text) / Tensor::kElementBytes)),
        source_(kFromHost ? Tensor() : make_tensor(device, 1, target_.size())),
        values_(random_floats(target_.size(), 1)) {
    if (source_) upload(device, source_, values_.data());
  }

  void verify(Check& check) override {
    check.step([&] { run(1); });
    check.expect("the copy", download(device_, target_) == values_ ? 0 : 1, 0, 0);
  }

 private:
  void call() override {
    const auto bytes = static_cast<double>(target_.size() * Tensor::kElementBytes);
    if (kFromHost) {
      profiled(device_, {.name = "upload", .activity = Activity::transfer, .bytes = bytes},
               [&] { upload(device_, target_, values_.data()); });
    } else {
      profiled(device_, {.name = "copy", .bytes = 2 * bytes},
               [&] { copy(device_, source_, target_); });
    }
  }

  Tensor target_;
  Tensor source_;
  std::vector<float> values_;
};

/// An op on one element, so that all of its time is the cost of starting it.
class LaunchSubject final : public OpSubject {
 public:
  LaunchSubject(Device& device, const std::string&)
      : OpSubject(device), one_(make_tensor(device, 1, 1)), count_(zeros(device, 1, 1)) {
    fill(device, one_, 1);
  }

  void verify(Check& check) override {
    check.step([&] { run(1); });
    run(99);
    check.expect("the count of launches", download(device_, count_)[0] == 100 ? 0 : 1, 0, 0);
  }

 private:
  void call() override { scale_add(device_, 1, one_, 1, count_); }

  Tensor one_;
  Tensor count_;
};

template <class Kind>
std::unique_ptr<Subject> make_op(Device& device, const std::string& shape) {
  return std::make_unique<Kind>(device, shape);
}

void check_product_shape(const std::string& shape) { parse_product_shape(shape); }
void check_copy_shape(const std::string& shape) { parse_mebibytes(shape); }
void check_no_shape(const std::string& shape) { require(shape.empty(), "launch takes no shape"); }

constexpr std::array kOpBenchmarks{
    OpBenchmark{"gemm", "1024x256x400:NN", true, make_op<ProductSubject>, check_product_shape},
    OpBenchmark{"copy", "128", false, make_op<CopySubject<false>>, check_copy_shape},
    OpBenchmark{"upload", "64", false, make_op<CopySubject<true>>, check_copy_shape},
    OpBenchmark{"launch", "", false, make_op<LaunchSubject>, check_no_shape},
};

}  // namespace

std::span<const OpBenchmark> op_benchmarks() { return kOpBenchmarks; }

const OpBenchmark* find_op_benchmark(std::string_view name) {
  const auto found = std::ranges::find(kOpBenchmarks, name, &OpBenchmark::name);
  return found == kOpBenchmarks.end() ? nullptr : &*found;
}

}  // namespace weft::bench
