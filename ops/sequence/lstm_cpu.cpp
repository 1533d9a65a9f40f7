// A thread takes some whole sequences, and steps through a few of them side by side, so that they
// share each read of the weights. A row's bits do not depend on its company.
#include "weft/ops/sequence/sequence_cpu.h"
#include "weft/runtime/host.h"
#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/sequence/lstm_cpu.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <numbers>

#include "weft/ops/exponential-inl.h"
#include "weft/ops/sequence/small_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr u64 kStatesInTile = 6;
constexpr u64 kSideBySide = 2 * kStatesInTile;

/// A copy of a matrix in the order that its products read it, and room for their results.
class RecurrentProduct {
 public:
  RecurrentProduct(HostMatrix matrix, u64 depth, u64 columns)
      : depth_(depth), pitch_(round_up(columns, kWidth)) {
    thread_local Scratch memory;
    results_ = memory.floats((kSideBySide + depth) * pitch_);
    panels_ = results_ + kSideBySide * pitch_;
    if (columns < pitch_) std::fill_n(panels_ + (pitch_ - kWidth) * depth, kWidth * depth, 0);
    for (u64 j = 0; j < columns; j += kWidth)
      pack(matrix.at(0, j), std::min(kWidth, columns - j), {panels_ + j * depth, kWidth});
  }

  /// Multiplies up to kSideBySide rows by the matrix.
  void multiply(const float* const* rows, u64 count) const {
    const u64 first = count > kStatesInTile ? count / 2 : count;
    for (u64 j = 0; j < pitch_ && count > 0; j += kWidth) {
      multiply_tile<kStatesInTile>(rows, first, j, results_);
      if (first < count)
        multiply_tile<kStatesInTile>(rows + first, count - first, j, result(first));
    }
  }

  float* result(u64 row) const { return results_ + row * pitch_; }

 private:
  static constexpr u64 kVectors = kHas32Registers ? 4 : 2;
  static constexpr u64 kWidth = kVectors * kFullLanes;

  void pack(HostMatrix part, u64 columns, Rows panel) const {
    u64 k = 0;
    if (part.column_stride == 1) {
      for (; k < depth_; ++k) copy_row(part.at(k, 0).data, columns, panel[k]);
    }
    for (; columns % kFullLanes == 0 && k + kFullLanes <= depth_; k += kFullLanes) {
      for (u64 j = 0; j < columns; j += kFullLanes) {
        transpose_square({const_cast<float*>(part.at(k, j).data), part.column_stride},
                         {panel[k] + j, kWidth});
      }
    }
    for (; k < depth_; ++k) {
      for (u64 j = 0; j < columns; ++j) panel[k][j] = *part.at(k, j).data;
    }
  }

  template <u64 kRows>
  void multiply_tile(const float* const* rows, u64 count, u64 column, float* results) const {
    if constexpr (kRows > 1) {
      if (count < kRows) return multiply_tile<kRows - 1>(rows, count, column, results);
    }
    multiply_in_registers<kRows, kVectors>([=](u64 i, u64 k) WEFT_VECTOR { return rows[i][k]; },
                                           {panels_ + column * depth_, kWidth}, depth_,
                                           {results + column, pitch_}, false);
  }

  u64 depth_;
  u64 pitch_;
  float* results_ = nullptr;
  float* panels_ = nullptr;
};

/// 1 / (1 + e^(-slope · x))
template <class D>
HWY_INLINE hn::Vec<D> logistic(D d, hn::Vec<D> x, float slope = 1) {
  // Min and Max could hide a NaN, and with it a run that diverges.
  const auto limit = hn::Set(d, 100);
  auto exponent = x * hn::Set(d, -slope * std::numbers::log2e_v<float>);
  exponent = hn::IfThenElse(hn::Gt(hn::Abs(exponent), limit), hn::CopySignToAbs(limit, exponent),
                            exponent);
  return hn::Set(d, 1) / (hn::Set(d, 1) + power_of_two(d, exponent));
}

template <class D>
HWY_INLINE hn::Vec<D> squashed(D d, hn::Vec<D> x) {
  return hn::MulSub(logistic(d, x, 2), hn::Set(d, 2), hn::Set(d, 1));
}

/// Into L2, since the weights pass through L1 before it is read.
HWY_INLINE void prefetch_for_next_step(const float* line) { __builtin_prefetch(line, 0, 2); }

class Recurrence {
 public:
  Recurrence(const LstmTensors& tensors, const Tensor& y_gradient)
      : positions_(tensors.positions),
        units_(tensors.y.columns()),
        back_(y_gradient),
        weights_{tensors.weights.host_data(), 4 * units_},
        gates_(tensors.gates),
        outer_(back_ ? y_gradient : tensors.y),
        previous_(tensors.previous),
        cells_(tensors.cells) {}

  void run(u64 begin, u64 end) const {
    const RecurrentProduct product =
        back_ ? RecurrentProduct(weights_.transposed(), 4 * units_, units_)
              : RecurrentProduct(weights_, units_, 4 * units_);
    std::array<u64, kSideBySide> rows;  // The last that each sequence in hand has done.
    std::array<const float*, kSideBySide> states;
    u64 count = 0;
    while (count > 0 || begin < end) {
      while (count < kSideBySide && begin < end) {
        const u64 start = positions_.start_of(end - 1);
        rows[count] = back_ ? end - 1 : start;
        end = start;
        step(rows[count], nullptr);
        if (has_more(rows[count])) ++count;
      }
      for (u64 i = 0; i < count; ++i) {
        states[i] = back_ ? gates_[rows[i]] : outer_[rows[i]];
        rows[i] = back_ ? rows[i] - 1 : rows[i] + 1;
      }
      product.multiply(states.data(), count);
      u64 left = 0;
      for (u64 i = 0; i < count; ++i) {
        step(rows[i], product.result(i));
        if (has_more(rows[i])) rows[left++] = rows[i];
      }
      count = left;
    }
  }

 private:
  bool has_more(u64 row) const { return positions_.continues(back_ ? row : row + 1); }

  /// `carried` is what the row done before adds, to the gates or to y's gradient, if there is one.
  void step(u64 row, const float* carried) const {
    back_ ? step_back(row, carried) : step_forward(row, carried);
  }

  void step_forward(u64 row, const float* carried) const {
    float* const gates = gates_[row];
    float* const cell = cells_[row];
    float* const y = outer_[row];
    const float* const next = gates_[row + 1];
    const u64 units = units_;
    // In two loops, whose turns are short enough to overlap.
    for (u64 gate = 0; gate < 4; ++gate) {
      const float slope = gate == 2 ? 2 : 1;
      for_vectors(units, [=](auto d, u64 j) WEFT_VECTOR {
        const u64 at = gate * units + j;
        prefetch_for_next_step(next + at);
        auto sum = hn::LoadU(d, gates + at);
        if (carried) sum += hn::LoadU(d, carried + at);
        hn::StoreU(hn::MulSub(logistic(d, sum, slope), hn::Set(d, slope), hn::Set(d, slope - 1)), d,
                   gates + at);
      });
    }
    for_vectors(units, [=, previous = previous_[row], y_stride = outer_.stride,
                        cell_stride = cells_.stride](auto d, u64 j) WEFT_VECTOR {
      const auto gate = [&](u64 index)
                            WEFT_VECTOR { return hn::LoadU(d, gates + index * units + j); };
      auto state = gate(0) * gate(2);
      if (carried) state = hn::MulAdd(gate(1), hn::LoadU(d, cell - cell_stride + j), state);
      hn::StoreU(state, d, cell + j);
      hn::StoreU(carried ? hn::LoadU(d, y - y_stride + j) : hn::Zero(d), d, previous + j);
      hn::StoreU(gate(3) * squashed(d, state), d, y + j);
    });
  }

  /// A row's cells are free once it is done, and take the gradient of those before.
  void step_back(u64 row, const float* carried) const {
    float* const gates = gates_[row];
    float* const cell = cells_[row];
    const float* const earlier = positions_.continues(row) ? cells_[row - 1] : nullptr;
    const float* const later = carried ? cells_[row + 1] : nullptr;
    const u64 next = std::max<u64>(row, 1) - 1;
    const std::array<const float*, 6> ahead{gates_[next],
                                            gates_[next] + units_,
                                            gates_[next] + 2 * units_,
                                            gates_[next] + 3 * units_,
                                            outer_[next],
                                            cells_[std::max<u64>(next, 1) - 1]};
    for_vectors(units_, [=, units = units_, above = outer_[row]](auto d, u64 j) WEFT_VECTOR {
      for (const float* const part : ahead) prefetch_for_next_step(part + j);
      float* const at = gates + j;
      const auto input = hn::LoadU(d, at);
      const auto forget = hn::LoadU(d, at + units);
      const auto news = hn::LoadU(d, at + 2 * units);
      const auto output = hn::LoadU(d, at + 3 * units);
      const auto shown = squashed(d, hn::LoadU(d, cell + j));
      const auto one = hn::Set(d, 1);
      auto slope = hn::LoadU(d, above + j);
      if (carried) slope += hn::LoadU(d, carried + j);
      auto inner = slope * output * hn::NegMulAdd(shown, shown, one);
      if (carried) inner += hn::LoadU(d, later + j);
      const auto before = earlier ? hn::LoadU(d, earlier + j) : hn::Zero(d);
      hn::StoreU(inner * news * hn::NegMulAdd(input, input, input), d, at);
      hn::StoreU(inner * before * hn::NegMulAdd(forget, forget, forget), d, at + units);
      hn::StoreU(inner * input * hn::NegMulAdd(news, news, one), d, at + 2 * units);
      hn::StoreU(slope * shown * hn::NegMulAdd(output, output, output), d, at + 3 * units);
      hn::StoreU(inner * forget, d, cell + j);
    });
  }

  Positions positions_;
  u64 units_;
  bool back_;
  HostMatrix weights_;
  Rows gates_;
  Rows outer_;  ///< y, or going back its gradient.
  Rows previous_;
  Rows cells_;
};

}  // namespace

void run_lstm(Threads& threads, const LstmTensors& tensors, const Tensor& y_gradient) {
  // Fewer would not pay for a copy of the weights.
  constexpr u64 kLeastRowsInTask = 64;
  const Recurrence recurrence(tensors, y_gradient);
  const Positions positions(tensors.positions);
  const u64 rows = tensors.y.rows();
  threads.run_ranges(rows, std::max(ceil_div(rows, threads.count()), kLeastRowsInTask),
                     [&](u64 begin, u64 end) HWY_ATTR {
                       begin = positions.start_of(begin);
                       end = positions.start_of(end);
                       if (begin < end) recurrence.run(begin, end);
                     });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_lstm);

void recur(Threads& threads, const LstmTensors& tensors, const Tensor& y_gradient) {
  HWY_DYNAMIC_DISPATCH(run_lstm)(threads, tensors, y_gradient);
}

}  // namespace weft::cpu
#endif
