// Vector loops over rows of any width, shared by the tuned kernels.
// Highway includes this once for each instruction set.
#if defined(WEFT_OPS_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_ROWS_INL_H
#undef WEFT_OPS_ROWS_INL_H
#else
#define WEFT_OPS_ROWS_INL_H
#endif

#include "weft/runtime/simd.h"

#include <hwy/highway.h>

#include <type_traits>

#include "weft/runtime/device.h"

/// For lambdas in vector code, which must be compiled for the target and must not become calls.
#define WEFT_VECTOR HWY_ATTR __attribute__((always_inline))

namespace weft::cpu {
using Fp16 = hwy::float16_t;
}

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Full = hn::ScalableTag<float>;
constexpr u64 kFullLanes = hn::MaxLanes(Full());

/// Covers what is left after whole vectors with ever narrower ones. Masked stores would be shorter,
/// but they are slow on AMD and absent on Arm.
template <u64 kLanes, class Body>
HWY_INLINE void for_tail(u64 at, u64 width, const Body& body) {
  if constexpr (kLanes > 0) {
    if ((width & kLanes) != 0) {
      body(hn::CappedTag<float, kLanes>(), at);
      at += kLanes;
    }
    for_tail<kLanes / 2>(at, width, body);
  }
}

/// Calls body(tag, first lane) to cover [0, width).
template <class Body>
HWY_INLINE void for_vectors(u64 width, const Body& body) {
  u64 at = 0;
  for (; at + kFullLanes <= width; at += kFullLanes) body(Full(), at);
  if (at < width) for_tail<kFullLanes / 2>(at, width, body);
}

/// A vector of floats, from elements of any type that a table can have.
template <class D, class Element>
HWY_INLINE hn::Vec<D> load_floats(D d, const Element* elements) {
  const auto stored = hn::LoadU(hn::Rebind<Element, D>(), elements);
  if constexpr (std::is_same_v<Element, float>) {
    return stored;
  } else if constexpr (std::is_same_v<Element, Fp16>) {
    return hn::PromoteTo(d, stored);
  } else {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored));
  }
}

/// Running sums of a few vectors' worth of columns, held in registers.
template <class D, u64 kVectors>
class Sums {
 public:
  HWY_INLINE explicit Sums(u64 column) : column_(column) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums_[v] = hn::Zero(D());
  }

  HWY_INLINE void add(const float* row) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums_[v] += hn::LoadU(D(), row + at(v));
  }
  template <class Element>
  HWY_INLINE void add(const Element* row, float factor) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
      sums_[v] = hn::MulAdd(hn::Set(D(), factor), load_floats(D(), row + at(v)), sums_[v]);
    }
  }
  HWY_INLINE void relu() {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums_[v] = hn::Max(hn::Zero(D()), sums_[v]);
  }
  HWY_INLINE void store(float* row) const {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) hn::StoreU(sums_[v], D(), row + at(v));
  }
  /// Asks for the part of a row that add() will read. `kLocality` is __builtin_prefetch's.
  template <int kLocality = 3, class Element>
  HWY_INLINE void prefetch(const Element* row) const {
    constexpr u64 kElements = kVectors * hn::MaxLanes(D());
    constexpr u64 kInLine = kFloatsInLine * sizeof(float) / sizeof(Element);
    WEFT_UNROLL for (u64 i = 0; i < kElements; i += kInLine) {
      __builtin_prefetch(row + column_ + i, 0, kLocality);
    }
  }

 private:
  HWY_INLINE u64 at(u64 v) const { return column_ + v * hn::MaxLanes(D()); }

  hn::Vec<D> sums_[kVectors];
  u64 column_;
};

/// Calls body(zeroed Sums) to cover [0, width).
template <class Body>
HWY_INLINE void for_sums(u64 width, const Body& body) {
  u64 at = 0;
  for (; at + 8 * kFullLanes <= width; at += 8 * kFullLanes) body(Sums<Full, 8>(at));
  if (at == width) return;
  if (at + 4 * kFullLanes <= width) {
    body(Sums<Full, 4>(at));
    at += 4 * kFullLanes;
  }
  if (at + 2 * kFullLanes <= width) {
    body(Sums<Full, 2>(at));
    at += 2 * kFullLanes;
  }
  if (at + kFullLanes <= width) {
    body(Sums<Full, 1>(at));
    at += kFullLanes;
  }
  for_tail<kFullLanes / 2>(
      at, width, [&](auto d, u64 column) WEFT_VECTOR { body(Sums<decltype(d), 1>(column)); });
}

HWY_INLINE void copy_row(const float* source, u64 width, float* target) {
  for_vectors(width, [&](auto d, u64 j)
                         WEFT_VECTOR { hn::StoreU(hn::LoadU(d, source + j), d, target + j); });
}

/// Sums `count` rows that lie `stride` apart.
HWY_INLINE void sum_strided_rows(const float* rows, u64 count, u64 stride, u64 width,
                                 float* total) {
  for_sums(width, [&](auto sums) WEFT_VECTOR {
    for (u64 i = 0; i < count; ++i) sums.add(rows + i * stride);
    sums.store(total);
  });
}

HWY_INLINE float sum_of_squares(const float* values, u64 count) {
  const Full d;
  auto sums = hn::Zero(d);
  u64 at = 0;
  for (; at + kFullLanes <= count; at += kFullLanes) {
    const auto value = hn::LoadU(d, values + at);
    sums = hn::MulAdd(value, value, sums);
  }
  float total = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; at < count; ++at) total += values[at] * values[at];
  return total;
}

/// A tensor's rows in host memory.
struct Rows {
  Rows() = default;
  Rows(float* first, u64 pitch) : data(first), stride(pitch) {}
  explicit Rows(const Tensor& tensor) : data(tensor.host_data()), stride(tensor.stride()) {}
  float* operator[](u64 row) const { return data + row * stride; }

  float* data = nullptr;
  u64 stride = 0;
};

/// Elements that are worth a task of their own in a loop bound by memory.
constexpr u64 kElementsInTask = 16 * 1024;

/// Calls body(row) for each row, on all threads.
template <class Body>
void for_rows(Threads& threads, u64 rows, u64 work_in_row, const Body& body) {
  const u64 grain = ceil_div(kElementsInTask, work_in_row + kFloatsInLine);
  threads.run_ranges(rows, grain, [&](u64 begin, u64 end) HWY_ATTR {
    for (u64 row = begin; row < end; ++row) body(row);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
