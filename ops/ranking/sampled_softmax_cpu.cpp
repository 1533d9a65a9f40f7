#include "weft/ops/ranking/sampled_softmax_cpu.h"

#include "weft/ops/elementwise/elementwise.h"
#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/ranking/sampled_softmax_cpu.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "weft/ops/exponential-inl.h"
#include "weft/ops/loss/loss.h"
#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr u64 kUsersInTask = 16;
constexpr u32 kRowsAhead = 6;

HWY_INLINE float dot(const float* a, const float* b, u64 width) {
  const Full d;
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  u64 at = 0;
  for (; at + 2 * kFullLanes <= width; at += 2 * kFullLanes) {
    even = hn::MulAdd(hn::LoadU(d, a + at), hn::LoadU(d, b + at), even);
    odd = hn::MulAdd(hn::LoadU(d, a + at + kFullLanes), hn::LoadU(d, b + at + kFullLanes), odd);
  }
  float total = hn::GetLane(hn::SumOfLanes(d, even + odd));
  for (; at < width; ++at) total += a[at] * b[at];
  return total;
}

HWY_INLINE void scale_row(float factor, const float* x, u64 width, float* y) {
  for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
    hn::StoreU(hn::LoadU(d, x + j) * hn::Set(d, factor), d, y + j);
  });
}

/// Returns the inverse of the length.
HWY_INLINE float to_unit(const float* x, u64 width, float* unit) {
  const float inverse = 1 / std::sqrt(dot(x, x, width) + kLeastSquare);
  scale_row(inverse, x, width, unit);
  return inverse;
}

HWY_INLINE void unit_backward(const float* unit, float inverse, u64 width, float* gradient) {
  const float along = dot(unit, gradient, width);
  for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
    const auto across =
        hn::NegMulAdd(hn::Set(d, along), hn::LoadU(d, unit + j), hn::LoadU(d, gradient + j));
    hn::StoreU(across * hn::Set(d, inverse), d, gradient + j);
  });
}

/// A SoftmaxWork's addresses, and the stages on them.
class Stages {
 public:
  explicit Stages(const SoftmaxWork& work) : work_(work) {}

  void unit_items(u64 begin, u64 end) const {
    for (u64 row = begin; row < end; ++row)
      item_inverses_[row] = to_unit(items_[row], width_, items_[row]);
  }

  void pool_users(u64 begin, u64 end) const {
    const u32 threshold = dropout_threshold(settings_.history_dropout);
    const float scale = 1 / (1 - settings_.history_dropout);
    const u32 key = mix32(*work_.dropout_key.host_data<u32>());
    const u32 last = user_starts_[end];
    for (u32 entry = user_starts_[begin]; entry < last; ++entry)
      kept_[entry] = mix32(key + entry) >> 8 >= threshold ? history_weights_[entry] * scale : 0;
    for (u64 user = begin; user < end; ++user) {
      for_sums(width_, [&](auto sums) WEFT_VECTOR {
        sums.add(users_[user]);
        for (u32 entry = user_starts_[user]; entry < user_starts_[user + 1]; ++entry) {
          if (entry + kRowsAhead < last) sums.prefetch(item_of(entry + kRowsAhead));
          sums.add(item_of(entry), kept_[entry]);
        }
        sums.store(users_[user]);
      });
      user_inverses_[user] = to_unit(users_[user], width_, directions_[user]);
    }
  }

  void denominators(u64 begin, u64 end) const {
    const u64 count = work_.negatives;
    const float* const weights = work_.negative_weights.host_data();
    const float exponent = sharpness_ * std::numbers::log2e_v<float>;
    for (u64 user = begin; user < end; ++user) {
      float* const row = Rows(work_.logits)[user];
      auto sums = hn::Zero(Full());
      u64 at = 0;
      for (; at + kFullLanes <= count; at += kFullLanes) {
        const Full d;
        const auto power = power_of_two(d, hn::LoadU(d, row + at) * hn::Set(d, exponent)) *
                           hn::LoadU(d, weights + at);
        hn::StoreU(power, d, row + at);
        sums += power;
      }
      float total = hn::GetLane(hn::SumOfLanes(Full(), sums));
      for (; at < count; ++at) total += row[at] = weights[at] * std::exp2(row[at] * exponent);
      const float weight = settings_.denominator_weight *
                           std::accumulate(target_weights_ + user_starts_[user],
                                           target_weights_ + user_starts_[user + 1], 0.0F);
      losses_[user] = weight * std::log(total / static_cast<float>(count));
      scale_row(weight * control_.gradient_scale * sharpness_ / total, row, count, row);
    }
  }

  void user_gradients(u64 begin, u64 end) const {
    const u32 last = user_starts_[end];
    for (u64 user = begin; user < end; ++user) {
      const u32 first = user_starts_[user];
      const u32 next = user_starts_[user + 1];
      for (u32 entry = first; entry < next; ++entry) {
        if (entry + kRowsAhead < last) prefetch(item_of(entry + kRowsAhead), width_);
        slopes_[entry] = dot(users_[user], item_of(entry), width_);
      }
      const float radial = numerators(user, first, next);
      float* const gradient = user_gradient_[user];
      unit_backward(directions_[user], user_inverses_[user], width_, gradient);
      for_sums(width_, [&](auto sums) WEFT_VECTOR {
        sums.add(gradient);
        sums.add(users_[user], radial);
        for (u32 entry = first; entry < next; ++entry) sums.add(item_of(entry), slopes_[entry]);
        sums.store(gradient);
      });
    }
  }

  void item_gradients(u64 begin, u64 end) const {
    const u32* const starts = work_.choices.item_starts.host_data<u32>();
    const u32* const entries = work_.choices.item_entries.host_data<u32>();
    const u32* const entry_users = work_.choices.entry_users.host_data<u32>();
    const Rows gradients(work_.item_gradient);
    for (u64 row = begin; row < end; ++row) {
      if (row >= work_.negatives) {
        const u64 item = row - work_.negatives;
        for_sums(width_, [&](auto sums) WEFT_VECTOR {
          for (u32 use = starts[item]; use < starts[item + 1]; ++use) {
            const u32 entry = entries[use];
            sums.add(users_[entry_users[entry]], slopes_[entry]);
            sums.add(user_gradient_[entry_users[entry]], kept_[entry]);
          }
          sums.store(gradients[row]);
        });
      }
      unit_backward(items_[row], item_inverses_[row], width_, gradients[row]);
    }
  }

 private:
  const float* item_of(u32 entry) const { return chosen_[entry_items_[entry]]; }

  /// Turns products into their slopes. Returns how much of the user is in their own gradient.
  float numerators(u64 user, u32 first, u32 next) const {
    const float square = 1 / (user_inverses_[user] * user_inverses_[user]);
    float loss = 0;
    float radial = 0;
    for (u32 entry = first; entry < next; ++entry) {
      const float own = kept_[entry];
      // Items have unit length, so the user without this one needs no vector of their own.
      const float remainder = square - own * (2 * slopes_[entry] - own);
      const float inverse = remainder > kLeastRemainder * square ? 1 / std::sqrt(remainder) : 0;
      const float cosine = (slopes_[entry] - own) * inverse;
      const float weight = -target_weights_[entry] * sharpness_;
      const float slope = weight * control_.gradient_scale * inverse;
      slopes_[entry] = slope * (1 + own * cosine * inverse);
      loss += weight * cosine;
      radial -= slope * cosine * inverse;
    }
    losses_[user] += loss;
    return radial;
  }

  const SoftmaxWork& work_;
  const SoftmaxSettings settings_ = work_.settings;
  const LossControl control_ = *work_.control.host_data<LossControl>();
  const float sharpness_ = 1 / settings_.temperature;
  const u64 width_ = work_.users.columns();
  const Rows users_{work_.users.host_data(), width_};
  const Rows items_{work_.items.host_data(), width_};
  const Rows chosen_{items_[work_.negatives], width_};
  const Rows directions_{work_.directions};
  const Rows user_gradient_{work_.user_gradient.host_data(), width_};
  const u32* const user_starts_ = work_.choices.user_starts.host_data<u32>();
  const u32* const entry_items_ = work_.choices.entry_items.host_data<u32>();
  const float* const target_weights_ = work_.choices.target_weights.host_data();
  const float* const history_weights_ = work_.choices.history_weights.host_data();
  float* const user_inverses_ = work_.user_inverses.host_data();
  float* const item_inverses_ = work_.item_inverses.host_data();
  float* const kept_ = work_.kept.host_data();
  float* const slopes_ = work_.slopes.host_data();
  float* const losses_ = work_.history.slice_rows(control_.history_row, 1).host_data();
};

void run_softmax_stage(Threads& threads, SoftmaxStage stage, const SoftmaxWork& work) {
  const Stages stages(work);
  const bool is_of_items =
      stage == SoftmaxStage::unit_items || stage == SoftmaxStage::item_gradients;
  const u64 rows = (is_of_items ? work.items : work.users).rows();
  const u64 grain = is_of_items ? ceil_div(kElementsInTask, work.items.columns()) : kUsersInTask;
  threads.run_ranges(rows, grain, [&](u64 begin, u64 end) HWY_ATTR {
    switch (stage) {
      case SoftmaxStage::unit_items:
        return stages.unit_items(begin, end);
      case SoftmaxStage::pool_users:
        return stages.pool_users(begin, end);
      case SoftmaxStage::denominators:
        return stages.denominators(begin, end);
      case SoftmaxStage::user_gradients:
        return stages.user_gradients(begin, end);
      case SoftmaxStage::item_gradients:
        return stages.item_gradients(begin, end);
    }
  });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_softmax_stage);

void softmax_stage(Threads& threads, SoftmaxStage stage, const SoftmaxWork& work) {
  HWY_DYNAMIC_DISPATCH(run_softmax_stage)(threads, stage, work);
}

}  // namespace weft::cpu
#endif
