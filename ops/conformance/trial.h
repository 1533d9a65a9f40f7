#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/ops/conformance/conformance.h"
#include "weft/ops/conformance/reference.h"
#include "weft/runtime/random.h"

namespace weft::conformance {

/// An element passes if it is within limit · max(|reference|, scale) of the reference.
struct Tolerance {
  double limit = 2e-5;
  double scale = 1;
};

constexpr Tolerance kExact{.limit = 0};

/// For an FP32 sum of that many terms of about unit size.
Tolerance for_sum(u64 terms);

struct Size {
  u64 rows = 0;
  u64 columns = 0;
};

/// One run of one check. The tensors it hands out lie among guard values, which are NaNs: a write
/// outside a tensor is reported, and a read spoils the result.
class Trial {
 public:
  Trial(Device& device, std::string name, bool small);

  Device& device() const { return *device_; }
  bool small() const { return small_; }
  const CheckResult& result() const { return result_; }
  /// As for_sum, in the arithmetic of the device's matrix products.
  Tolerance for_product(u64 depth) const;

  /// `always`, and then `larger` unless the sizes must be small.
  std::vector<Size> sizes(std::vector<Size> always, const std::vector<Size>& larger) const;

  /// Settles the last variant and starts another. The name is for messages. Where `columns` is a
  /// multiple of 16 its tensors are aligned and contiguous; else they have odd offsets and strides.
  void begin(std::string name, u64 columns);
  void begin(Size size);
  /// Checks the guards, and that tensors which were never read back are as they were.
  void settle();

  u64 random_below(u64 limit);
  /// Values in [low, high) that a float holds exactly.
  Matrix random(u64 rows, u64 columns, float low = -1, float high = 1);

  /// A matrix without rows gives an absent tensor.
  Tensor place(const Matrix& values);
  Tensor place_contiguous(const Matrix& values);
  /// Full of NaNs, for an output.
  Tensor poisoned(u64 rows, u64 columns);
  Tensor poisoned_contiguous(u64 rows, u64 columns);
  template <class Control>
  Tensor place_control(const Control& control) {
    Tensor tensor = poisoned_contiguous(1, sizeof control / Tensor::kElementBytes);
    set_words(tensor, &control);
    return tensor;
  }

  /// Both replace what a tensor of this trial holds.
  void set(const Tensor& tensor, const Matrix& values);
  void set_words(const Tensor& tensor, const void* words);
  /// Lets the op change a tensor whose content does not matter.
  void allow_writes(const Tensor& tensor);

  Matrix read(const Tensor& tensor);
  /// Takes in what the device computed.
  Matrix receive(u64 rows, u64 columns, const float* values, u64 stride);

  void expect(std::string_view what, const Matrix& actual, const Matrix& reference,
              Tolerance tolerance = {});
  void expect(std::string_view what, const Tensor& actual, const Matrix& reference,
              Tolerance tolerance = {});
  void expect_that(bool condition, std::string_view problem);

 private:
  struct Guarded {
    Tensor whole;
    Tensor inner;
    std::vector<u32> written;
    bool may_change = false;
  };

  Tensor place(const Matrix& values, u64 padding);
  Guarded* find(const Tensor& tensor);

  Device* device_;
  bool small_;
  bool aligned_ = false;
  std::string variant_;
  Random random_{20};
  u64 draws_ = 0;
  std::vector<Guarded> tensors_;
  CheckResult result_;
};

}  // namespace weft::conformance
