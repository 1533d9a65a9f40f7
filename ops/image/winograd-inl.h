// Winograd's F(4×4, 3×3): y = Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A, with a quarter of the multiplications.
// Going back it runs the same steps transposed, so both gradients share one transform of dy.
// Highway includes this once for each instruction set.
#if defined(WEFT_OPS_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_WINOGRAD_INL_H
#undef WEFT_OPS_WINOGRAD_INL_H
#else
#define WEFT_OPS_WINOGRAD_INL_H
#endif

#include <limits>

#include "weft/ops/image/convolution_cpu.h"
#include "weft/ops/image/point_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE::winograd {

using Plan = ConvolutionPlan;

template <u64 kRowCount, u64 kColumnCount>
struct Table {
  static constexpr u64 kRows = kRowCount;
  static constexpr u64 kColumns = kColumnCount;

  constexpr Table<kColumns, kRows> transposed() const {
    Table<kColumns, kRows> other{};
    for (u64 i = 0; i < kRows * kColumns; ++i) {
      other.at[i % kColumns][i / kColumns] = at[i / kColumns][i % kColumns];
    }
    return other;
  }

  float at[kRowCount][kColumnCount];
};

// The points are 0, ±P, ±Q and ∞. These two lose fewer bits than the usual 1 and 2.
constexpr float kP = 0.75F;
constexpr float kQ = 1.5F;
constexpr float kPP = kP * kP;
constexpr float kQQ = kQ * kQ;
constexpr float kAtP = 1 / (2 * kPP * (kPP - kQQ));
constexpr float kAtQ = 1 / (2 * kQQ * (kQQ - kPP));

// clang-format off
constexpr Table<6, 6> kInputs{{{kPP * kQQ, 0,         -kPP - kQQ, 0,          1, 0},
                               {0,         -kP * kQQ, -kQQ,       kP,         1, 0},
                               {0,         kP * kQQ,  -kQQ,       -kP,        1, 0},
                               {0,         -kQ * kPP, -kPP,       kQ,         1, 0},
                               {0,         kQ * kPP,  -kPP,       -kQ,        1, 0},
                               {0,         kPP * kQQ, 0,          -kPP - kQQ, 0, 1}}};
constexpr Table<6, 3> kWeights{{{1 / (kPP * kQQ), 0,          0},
                                {kAtP,            kP * kAtP,  kPP * kAtP},
                                {kAtP,            -kP * kAtP, kPP * kAtP},
                                {kAtQ,            kQ * kAtQ,  kQQ * kAtQ},
                                {kAtQ,            -kQ * kAtQ, kQQ * kAtQ},
                                {0,               0,          1}}};
constexpr Table<4, 6> kOutputs{{{1, 1,        1,         1,        1,         0},
                                {0, kP,       -kP,       kQ,       -kQ,       0},
                                {0, kPP,      kPP,       kQQ,      kQQ,       0},
                                {0, kP * kPP, -kP * kPP, kQ * kQQ, -kQ * kQQ, 1}}};
// clang-format on
constexpr auto kInputsBack = kInputs.transposed();
constexpr auto kWeightsBack = kWeights.transposed();
constexpr auto kOutputsBack = kOutputs.transposed();

/// One row of a table times some vectors. Once unrolled, zeros and ones cost nothing.
template <const auto& kTable, u64 kCount>
HWY_INLINE Vector combine(u64 row, const Vector (&terms)[kCount]) {
  Vector sum = hn::Zero(Full());
  bool empty = true;
  WEFT_UNROLL for (u64 done = 0; done < kCount; ++done) {
    const u64 k = kCount - 1 - done;  // The tables' rows end in a one.
    if (kTable.at[row][k] == 0) continue;
    const Vector factor = hn::Set(Full(), kTable.at[row][k]);
    if (empty) {
      sum = kTable.at[row][k] == 1 ? terms[k] : factor * terms[k];
    } else {
      sum = hn::MulAdd(factor, terms[k], sum);
    }
    empty = false;
  }
  return sum;
}

/// target = table · source · tableᵀ, on squares whose elements are runs of `width` floats.
/// source(i) points to one, and put(i, column, vector) stores a part of one.
template <const auto& kTable, class Source, class Put>
HWY_INLINE void transform(u64 width, const Source& source, const Put& put) {
  constexpr u64 kOut = kTable.kRows;
  constexpr u64 kIn = kTable.kColumns;
  for (u64 c = 0; c < width; c += kFullLanes) {
    Vector half[kOut][kIn];
    WEFT_UNROLL for (u64 j = 0; j < kIn; ++j) {
      Vector column[kIn];
      WEFT_UNROLL for (u64 i = 0; i < kIn; ++i) {
        column[i] = hn::LoadU(Full(), source(i * kIn + j) + c);
      }
      WEFT_UNROLL for (u64 i = 0; i < kOut; ++i) half[i][j] = combine<kTable>(i, column);
    }
    WEFT_UNROLL for (u64 i = 0; i < kOut; ++i) {
      WEFT_UNROLL for (u64 j = 0; j < kOut; ++j) put(i * kOut + j, c, combine<kTable>(j, half[i]));
    }
  }
}

/// A matrix for each element of a square, `gap` apart.
struct Planes {
  Planes from_row(u64 row) const { return {data + row * width, width, gap}; }
  HostMatrix matrix(u64 index) const { return {data + index * gap, width, 1}; }
  HWY_INLINE float* operator()(u64 index) const { return data + index * gap; }
  HWY_INLINE void operator()(u64 index, u64 c, Vector value) const {
    hn::StoreU(value, Full(), data + index * gap + c);
  }

  float* data;
  u64 width;
  u64 gap;
};

/// The pixels of a tile. Those outside the image all lie at one spare place.
template <u64 kSide>
struct Pixels {
  HWY_INLINE Pixels(const Plan& plan, u64 tile, float* images, ImageShape shape, u64 padding,
                    float* spare) {
    const u64 top = tile / plan.tiles_across % plan.tiles_down * Plan::kTileSide - padding;
    const u64 left = tile % plan.tiles_across * Plan::kTileSide - padding;
    float* const image = images + tile / plan.tiles() * shape.size();
    for (u64 i = 0; i < kSide; ++i) {
      WEFT_UNROLL for (u64 j = 0; j < kSide; ++j) {
        const bool inside = top + i < shape.height && left + j < shape.width;
        at[i * kSide + j] =
            inside ? image + ((top + i) * shape.width + left + j) * shape.channels : spare;
      }
    }
  }

  HWY_INLINE float* operator()(u64 index) const { return at[index]; }

  float* at[kSide * kSide];
};

/// The weights at each point: channels × filters, or transposed for the backward pass.
inline Planes transform_weights(Threads& threads, const Plan& plan, const float* weights,
                                bool transpose, float* target) {
  constexpr u64 kTaps = 9;
  const u64 channels = plan.shape.input.channels;
  const u64 filters = plan.shape.filters;
  const Planes result{target, transpose ? channels : filters, Plan::plane(channels, filters)};
  const HostMatrix first_tap{weights, filters, 1};
  const HostMatrix source = transpose ? first_tap.transposed() : first_tap;
  const u64 rows = transpose ? filters : channels;
  for_rows(threads, rows, Plan::kPoints * result.width, [&](u64 row) WEFT_VECTOR {
    thread_local Scratch memory;
    const Planes taps{memory.floats(kTaps * result.width), result.width, result.width};
    for (u64 tap = 0; tap < kTaps; ++tap) {
      for (u64 j = 0; j < taps.width; ++j) {
        taps(tap)[j] = source.at(row, j).data[tap * channels * filters];
      }
    }
    transform<kWeights>(taps.width, taps, result.from_row(row));
  });
  return result;
}

/// One thread's work on blocks of tiles, which stay in its cache from transform to transform.
class Worker {
 public:
  /// Weights too large for the cache are better read for many tiles at once.
  static u64 tiles_in_block(const Plan& plan) {
    constexpr u64 kCachedWeights = 128 * 1024;
    return PointProduct::kRowUnit * (plan.transformed_size() <= kCachedWeights ? 3 : 12);
  }

  Worker(const Plan& plan, Planes weights) : plan_(&plan), weights_(weights) {
    thread_local Scratch memory;
    const u64 channels = plan.shape.input.channels;
    const u64 filters = plan.shape.filters;
    const u64 widest = std::max(channels, filters);
    inputs_ = {nullptr, channels, Plan::plane(tiles_in_block(plan), channels)};
    outputs_ = {nullptr, filters, Plan::plane(tiles_in_block(plan), filters)};
    zeros_ = memory.floats(2 * widest + Plan::kPoints * (inputs_.gap + outputs_.gap));
    std::fill_n(zeros_, 2 * widest, 0.0F);
    waste_ = zeros_ + widest;
    inputs_.data = waste_ + widest;
    outputs_.data = inputs_(Plan::kPoints);
  }

  void forward(u64 first, u64 count, float* x, const float* bias, bool relu, float* y) const {
    transform_inputs(first, count, x);
    Wanted wanted{{lines_of(first, count, y, plan_->shape.output()),
                   lines_of(first + count, count, x, plan_->shape.input)}};
    for (u64 point = 0; point < Plan::kPoints; ++point) {
      multiply({count, outputs_.width, inputs_.width, inputs_.matrix(point), weights_(point),
                outputs_(point)},
               wanted);
    }
    const float* const offsets = bias != nullptr ? bias : zeros_;
    const Vector least = hn::Set(Full(), relu ? 0 : -std::numeric_limits<float>::infinity());
    for (u64 i = 0; i < count; ++i) {
      const Pixels<4> pixels(*plan_, first + i, y, plan_->shape.output(), 0, waste_);
      // In this order Max keeps a NaN.
      const auto put = [&](u64 index, u64 c, Vector sum) WEFT_VECTOR {
        hn::StoreU(hn::Max(least, sum + hn::LoadU(Full(), offsets + c)), Full(), pixels(index) + c);
      };
      transform<kOutputs>(outputs_.width, outputs_.from_row(i), put);
    }
  }

  /// Adds to db, and to dx unless it is null. Writes or adds to the weights' gradient at each
  /// point.
  void backward(u64 first, u64 count, float* x, float* dy, float* dx, float* db, Planes dw,
                bool accumulate) const {
    const u64 channels = inputs_.width;
    const u64 filters = outputs_.width;
    transform_inputs(first, count, x);
    for (u64 i = 0; i < count; ++i) {
      const Pixels<4> pixels(*plan_, first + i, dy, plan_->shape.output(), 0, zeros_);
      transform<kOutputsBack>(filters, pixels, outputs_.from_row(i));
      for (u64 c = 0; c < filters; c += kFullLanes) {
        Sums<Full, 1> sums(c);
        for (const float* pixel : pixels.at) sums.add(pixel);
        sums.add(db);
        sums.store(db);
      }
    }
    Wanted wanted{{lines_of(first + count, count, x, plan_->shape.input),
                   lines_of(first + count, count, dy, plan_->shape.output())}};
    for (u64 point = 0; point < Plan::kPoints; ++point) {
      multiply({channels, filters, count, inputs_.matrix(point).transposed(), outputs_(point),
                dw(point), accumulate},
               wanted);
      if (dx == nullptr) continue;
      multiply({count, channels, filters, outputs_.matrix(point), weights_(point), inputs_(point)},
               wanted);
    }
    for (u64 i = 0; dx != nullptr && i < count; ++i) {
      const Pixels<6> pixels = input_pixels(first + i, dx, waste_);
      const auto add = [&](u64 index, u64 c, Vector share) WEFT_VECTOR {
        hn::StoreU(share + hn::LoadU(Full(), pixels(index) + c), Full(), pixels(index) + c);
      };
      transform<kInputsBack>(inputs_.width, inputs_.from_row(i), add);
    }
  }

 private:
  Pixels<6> input_pixels(u64 tile, float* images, float* spare) const {
    return {*plan_, tile, images, plan_->shape.input, plan_->shape.window.padding, spare};
  }

  HWY_NOINLINE void transform_inputs(u64 first, u64 count, float* x) const {
    for (u64 i = 0; i < count; ++i) {
      transform<kInputs>(inputs_.width, input_pixels(first + i, x, zeros_), inputs_.from_row(i));
    }
  }

  /// The lines of the images that some tiles touch, near enough for a prefetch.
  std::span<const float> lines_of(u64 first, u64 count, const float* images,
                                  ImageShape shape) const {
    const auto start_of = [&](u64 band) {
      const u64 line =
          std::min(band * shape.height / plan_->tiles_down, plan_->images * shape.height);
      return line * shape.width * shape.channels;
    };
    const u64 begin = start_of(first / plan_->tiles_across);
    return {images + begin, start_of(ceil_div(first + count, plan_->tiles_across)) - begin};
  }

  const Plan* plan_;
  Planes weights_;
  Planes inputs_{};
  Planes outputs_{};
  float* zeros_ = nullptr;
  float* waste_ = nullptr;
};

/// This thread's room for the weights' gradient at each point.
inline Planes weight_gradient_planes(const Plan& plan) {
  thread_local Scratch memory;
  return {memory.floats(plan.transformed_size()), plan.shape.filters,
          Plan::plane(plan.shape.input.channels, plan.shape.filters)};
}

inline void finish_weight_gradient(const Plan& plan, Planes at_points, float* gradient) {
  const u64 size = u64{plan.shape.input.channels} * plan.shape.filters;
  transform<kWeightsBack>(size, at_points, Planes{gradient, size, size});
}

}  // namespace weft::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
