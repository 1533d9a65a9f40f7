// A block of queries lies across two vectors and its keys down the rows, so the softmax needs no
// sums across lanes. Only one block's scores exist at a time.
#include "weft/ops/sequence/sequence_cpu.h"
#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/sequence/attention_cpu.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "weft/ops/exponential-inl.h"
#include "weft/ops/sequence/small_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr u64 kQueries = 2 * kFullLanes;
/// The rows of a product's tile.
constexpr u64 kStrip = std::min<u64>(kHas32Registers ? 8 : 4, kQueries);
constexpr float kLog2e = std::numbers::log2e_v<float>;
constexpr float kUnseen = -std::numeric_limits<float>::infinity();

/// One head of some whole sequences. It works on padded copies of their rows, and its scores are
/// powers of two.
class AttendedHead {
 public:
  AttendedHead(const AttentionTensors& tensors, u64 head, u64 begin, u64 end)
      : tensors_(tensors),
        begin_(begin),
        count_(end - begin),
        width_(tensors.y.columns() / tensors.distance_bias.rows()),
        pitch_(round_up(width_, kFullLanes)),
        column_(head * width_),
        window_(tensors.distance_bias.columns()),
        reach_(std::min(window_, count_)),
        scale_(1 / std::sqrt(static_cast<float>(width_))) {
    thread_local Scratch memory;
    const u64 held = round_up(count_, kQueries) * pitch_;
    const u64 scores = distances() * kQueries;
    float* next = memory.floats(6 * held + 2 * kQueries * pitch_ + 3 * scores + distances());
    for (Rows* rows : {&queries_, &keys_, &values_, &above_, &key_sums_, &value_sums_})
      *rows = {std::exchange(next, next + held), pitch_};
    across_ = {std::exchange(next, next + kQueries * pitch_), kQueries};
    results_ = {std::exchange(next, next + kQueries * pitch_), pitch_};
    for (Rows* rows : {&shares_, &slopes_}) *rows = {std::exchange(next, next + scores), kQueries};
    bias_sums_ = {std::exchange(next, next + scores), kFullLanes};
    biases_ = next;

    const float* const bias = tensors.distance_bias.host_data() + head * window_;
    std::fill_n(biases_, distances(), kUnseen);
    for (u64 far = 0; far < reach_; ++far) biases_[kQueries + far] = bias[far] * kLog2e;
    for (u64 part = 0; part < 3; ++part) parts_[part] = part_of(tensors.qkv, part);
  }

  void forward() {
    const Rows y = parts_[3] = part_of(tensors_.y, 0);
    part_count_ = 4;
    for (u64 block = 0; block < count_; block += kQueries) {
      weigh(block);
      mix_keys(shares_, values_);
      for (u64 i = 0; i < std::min(kQueries, count_ - block); ++i)
        scale_into(results_[i], inverses_[i], y[block + i]);
    }
  }

  void backward(const Tensor& y_gradient, const Tensor& qkv_gradient, float* bias_gradient) {
    parts_[3] = part_of(y_gradient, 0);
    Rows* const below = &parts_[4];
    for (u64 part = 0; part < 3; ++part) below[part] = part_of(qkv_gradient, part);
    part_count_ = 7;
    for (const Rows sums : {key_sums_, value_sums_})
      std::fill_n(sums.data, round_up(count_, kQueries) * pitch_, 0);
    std::fill_n(bias_sums_.data, distances() * kFullLanes, 0);
    for (u64 block = 0; block < count_; block += kQueries) {
      weigh(block);
      take(parts_[3], 1, above_);
      dot_with_keys(values_, above_, slopes_);
      softmax_backward();
      mix_keys(slopes_, keys_);
      for (u64 i = 0; i < std::min(kQueries, count_ - block); ++i)
        scale_into(results_[i], scale_, below[0][block + i]);
      mix_queries(slopes_, queries_, key_sums_);
      mix_queries(shares_, above_, value_sums_);
    }
    for (u64 row = 0; row < count_; ++row) {
      scale_into(key_sums_[row], std::numbers::ln2_v<float>, below[1][row]);
      copy_row(value_sums_[row], width_, below[2][row]);
    }
    for (u64 far = 0; far < reach_; ++far) {
      for (u64 lane = 0; lane < kFullLanes; ++lane)
        bias_gradient[far] += bias_sums_[kQueries + far - lane][lane];
    }
  }

 private:
  /// From a block's last key ahead of its first query, to its first key behind its last query.
  u64 distances() const { return reach_ + 3 * kQueries; }
  /// Among those, of a key from one query of the block.
  u64 distance(u64 query, u64 key) const { return kQueries + block_ + query - key; }

  Rows part_of(const Tensor& tensor, u64 part) const {
    return {Rows(tensor)[begin_] + part * tensors_.y.columns() + column_, tensor.stride()};
  }

  HWY_INLINE void scale_into(const float* source, float factor, float* target) const {
    for_vectors(width_, [=](auto d, u64 j) WEFT_VECTOR {
      hn::StoreU(hn::LoadU(d, source + j) * hn::Set(d, factor), d, target + j);
    });
  }

  /// The block's rows.
  void take(Rows source, float factor, Rows copy) const {
    const u64 end = std::min(count_, block_ + kQueries);
    std::fill(copy[width_ == pitch_ ? end : block_], copy[block_ + kQueries], 0);
    for (u64 row = block_; row < end; ++row) scale_into(source[row], factor, copy[row]);
  }

  /// A head's columns lie too far apart for the processor to foresee.
  HWY_INLINE void prefetch_row(u64 row) const {
    for (u64 part = 0; part < part_count_; ++part) {
      for (u64 j = 0; j < width_; j += kFloatsInLine)
        __builtin_prefetch(parts_[part][row] + j, 0, 2);
    }
  }

  /// scores[key][query] = keyed[key] · queried[query]
  void dot_with_keys(Rows keyed, Rows queried, Rows scores) const {
    for (u64 i = 0; i < kQueries; i += kFullLanes) {
      for (u64 j = 0; j < pitch_; j += kFullLanes)
        transpose_square({queried[block_ + i] + j, pitch_}, {across_[j] + i, kQueries});
    }
    const Rows across{across_.data, kQueries};
    for (u64 key = first_key_; key < end_key_; key += kStrip) {
      const auto left = [rows = Rows(keyed[key], pitch_)](u64 i, u64 k)
                            WEFT_VECTOR { return rows[i][k]; };
      multiply_in_registers<kStrip, 2>(left, across, width_, {scores[key - first_key_], kQueries},
                                       false);
    }
  }

  /// A strip of c = left · b, or c += left · b, as wide as the head.
  template <class Left>
  HWY_INLINE void mix(const Left& left, float* b, u64 depth, float* c, bool accumulate) const {
    u64 j = 0;
    for (; j + 2 * kFullLanes <= pitch_; j += 2 * kFullLanes)
      multiply_in_registers<kStrip, 2>(left, {b + j, pitch_}, depth, {c + j, pitch_}, accumulate);
    if (j < pitch_)
      multiply_in_registers<kStrip, 1>(left, {b + j, pitch_}, depth, {c + j, pitch_}, accumulate);
  }

  /// results[query] = Σ factors[key][query] · keyed[key]
  void mix_keys(Rows factors, Rows keyed) const {
    for (u64 query = 0; query < kQueries && block_ + query < count_; query += kStrip) {
      const u64 first = earliest_[query];
      const auto left = [from = factors[first - first_key_] + query](u64 i, u64 k)
                            WEFT_VECTOR { return from[k * kQueries + i]; };
      mix(left, keyed[first], block_ + query + kStrip - first, results_[query], false);
    }
  }

  /// sums[key] += Σ factors[key][query] · queried[query]
  void mix_queries(Rows factors, Rows queried, Rows sums) const {
    u64 end = 0;
    for (u64 key = first_key_; key < end_key_; key += kStrip) {
      const u64 first = std::max(key, block_) - block_;
      while (end < kQueries && static_cast<u64>(earliest_[end]) < key + kStrip) ++end;
      const auto left = [from = factors[key - first_key_] + first](u64 i, u64 k)
                            WEFT_VECTOR { return from[i * kQueries + k]; };
      mix(left, queried[block_ + first], end - first, sums[key], true);
    }
  }

  /// Starts a block. Leaves each key's share in a query, short of that query's inverse.
  void weigh(u64 block) {
    block_ = block;
    take(parts_[0], scale_ * kLog2e, queries_);
    take(parts_[1], 1, keys_);
    take(parts_[2], 1, values_);
    const Positions positions(tensors_.positions);
    for (u64 i = 0; i < kQueries; ++i) {
      // A query past the last sees only itself, which is padding.
      const u64 row = block + i;
      const u64 start = row < count_ ? positions.start_of(begin_ + row) - begin_ : row;
      earliest_[i] = static_cast<std::int32_t>(std::max(start + window_, row + 1) - window_);
    }
    first_key_ = earliest_[0] / kStrip * kStrip;
    end_key_ = round_up(std::min(count_, block + kQueries), kStrip);
    dot_with_keys(keys_, queries_, shares_);

    const Full d;
    const hn::RebindToSigned<Full> di;
    const u64 keys = end_key_ - first_key_;
    for (u64 query = 0; query < kQueries; query += kFullLanes) {
      float* const column = shares_.data + query;
      const float* const bias = biases_ + distance(query, first_key_);
      auto ahead = hn::LoadU(di, &earliest_[query]) - hn::Set(di, static_cast<int>(first_key_));
      auto largest = hn::Set(d, std::numeric_limits<float>::lowest());
      for (u64 key = 0; key < keys; ++key, ahead -= hn::Set(di, 1)) {
        const auto score =
            hn::IfThenElse(hn::RebindMask(d, hn::Gt(ahead, hn::Zero(di))), hn::Set(d, kUnseen),
                           hn::Load(d, column + key * kQueries) + hn::LoadU(d, bias - key));
        largest = hn::Max(largest, score);
        hn::Store(score, d, column + key * kQueries);
      }
      // The least sum keeps the inverse finite in a lane that sees nothing.
      auto sum = hn::Set(d, std::numeric_limits<float>::min());
      for (u64 key = 0; key < keys; ++key) {
        if (key < kFullLanes) prefetch_row(block + kQueries + query + key);
        const auto exponent = hn::Load(d, column + key * kQueries) - largest;
        const auto share =
            hn::IfThenZeroElse(hn::Lt(exponent, hn::Set(d, -100)), power_of_two(d, exponent));
        sum += share;
        hn::Store(share, d, column + key * kQueries);
      }
      hn::StoreU(hn::Set(d, 1) / sum, d, &inverses_[query]);
    }
  }

  /// Completes the shares, and turns their gradients into those of the scores.
  void softmax_backward() const {
    const Full d;
    const u64 end = (end_key_ - first_key_) * kQueries;
    for (u64 query = 0; query < kQueries; query += kFullLanes) {
      float* const shares = shares_.data + query;
      float* const slopes = slopes_.data + query;
      const auto inverse = hn::LoadU(d, &inverses_[query]);
      auto mean = hn::Zero(d);
      for (u64 at = 0; at < end; at += kQueries)
        mean = hn::MulAdd(hn::Load(d, shares + at), hn::Load(d, slopes + at), mean);
      mean *= inverse;
      float* sums = bias_sums_[distance(query, first_key_)];
      for (u64 at = 0; at < end; at += kQueries, sums -= kFullLanes) {
        const auto share = hn::Load(d, shares + at) * inverse;
        const auto slope = share * (hn::Load(d, slopes + at) - mean);
        hn::Store(share, d, shares + at);
        hn::Store(slope, d, slopes + at);
        hn::Store(hn::Load(d, sums) + slope, d, sums);
      }
    }
  }

  const AttentionTensors& tensors_;
  u64 begin_;
  u64 count_;
  u64 width_;
  u64 pitch_;
  u64 column_;
  u64 window_;
  u64 reach_;
  float scale_;
  /// The head's columns of qkv, then of y or else of the gradients of y and qkv.
  std::array<Rows, 7> parts_;
  u64 part_count_ = 0;
  Rows queries_;
  Rows keys_;
  Rows values_;
  Rows above_;  ///< The gradient of y.
  Rows key_sums_;
  Rows value_sums_;
  float* biases_ = nullptr;
  Rows bias_sums_;  ///< A vector for each distance of its first lane.

  // Of the block in hand.
  u64 block_ = 0;
  u64 first_key_ = 0;
  u64 end_key_ = 0;
  std::array<std::int32_t, kQueries> earliest_{};  ///< The first key that each query sees.
  std::array<float, kQueries> inverses_{};
  Rows across_;
  Rows shares_;
  Rows slopes_;
  Rows results_;
};

}  // namespace

void run_attention(Threads& threads, const AttentionTensors& tensors, const Tensor& y_gradient,
                   const Tensor& qkv_gradient, const Tensor& bias_sums) {
  const Positions positions(tensors.positions);
  const u64 heads = tensors.distance_bias.rows();
  const u64 window = tensors.distance_bias.columns();
  threads.run(ceil_div(tensors.y.rows(), kAttendedInTask) * heads, [&](u64 task) HWY_ATTR {
    const u64 run = task / heads;
    const u64 head = task % heads;
    float* const sums = bias_sums ? Rows(bias_sums)[run] + head * window : nullptr;
    if (sums != nullptr) std::fill_n(sums, window, 0);
    const u64 begin = positions.start_of(run * kAttendedInTask);
    const u64 end = positions.start_of((run + 1) * kAttendedInTask);
    if (begin == end) return;
    AttendedHead attended(tensors, head, begin, end);
    y_gradient ? attended.backward(y_gradient, qkv_gradient, sums) : attended.forward();
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_attention);

void attend(Threads& threads, const AttentionTensors& tensors, const Tensor& y_gradient,
            const Tensor& qkv_gradient, const Tensor& bias_sums) {
  HWY_DYNAMIC_DISPATCH(run_attention)(threads, tensors, y_gradient, qkv_gradient, bias_sums);
}

}  // namespace weft::cpu
#endif
