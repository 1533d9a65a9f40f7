#include "weft/ops/embedding/projection_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/embedding/embedding_cpu.cpp"
#include <hwy/foreach_target.h>

#include <optional>

#include "weft/ops/embedding/lookup_cpu.h"
#include "weft/ops/embedding/row_codec-inl.h"
#include "weft/ops/embedding/slot_sums-inl.h"
#include "weft/ops/optimizer/optimizer_cpu.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// One update of one table, whose weights are float or Fp16.
template <class Element>
struct TableStep {
  static constexpr bool kRounds = std::is_same_v<Element, Fp16>;

  TableStep(const HostTable& table, u32 index, const UpdateRule& rule, const Tensor& control,
            const TableState& state)
      : rule(rule),
        control(*control.host_data<const UpdateControl>()),
        update(row_update(rule.kind)),
        weights(table.rows),
        first(state_count(rule.kind) > 0 ? TableRows(state.first, index) : TableRows()),
        second(state_count(rule.kind) > 1 ? TableRows(state.second, index) : TableRows()),
        key(kRounds ? table_key(*state.step.host_data<u32>(), index) : 0),
        overflow(kRounds ? state.overflows.host_data<u32>() + index : nullptr) {}

  HWY_INLINE void load(u32 row, u64 width, float* values) const {
    decode_row(weights.at<Element>(row), 1, width, values);
  }

  HWY_INLINE void store(const float* values, u64 width, u32 row) const {
    if constexpr (!kRounds) {
      copy_row(values, width, weights[row]);
    } else if (round_row(values, width, row_key(key, row), weights.at<Fp16>(row))) {
      __atomic_store_n(overflow, 1, __ATOMIC_RELAXED);
    }
  }

  UpdateRule rule;
  UpdateControl control;
  RowUpdate update;
  TableRows weights;
  TableRows first;
  TableRows second;
  u32 key;
  u32* overflow;
};

/// Gathers a run's narrow rows side by side, so that the update works on whole vectors.
template <u64 kWidth, class Element>
void update_narrow_rows(const HostView& view, const IdBatch& batch, const SlotRun& run,
                        const Rows& above, const TableStep<Element> step) {
  constexpr u32 kSlots = 64;
  const HostTable& table = view.tables[run.table];
  const u32 bits = batch.sample_bits();
  HWY_ALIGN float gradients[kSlots * kWidth];
  HWY_ALIGN float weights[kSlots * kWidth];
  HWY_ALIGN float states[2][kSlots * kWidth];
  for (u32 first = run.begin; first < run.end; first += kSlots) {
    const u32 count = std::min(kSlots, run.end - first);
    const u32* const rows = table.slot_rows + first;
    const auto for_states = [&](const auto& move) WEFT_VECTOR {
      for (u32 i = 0; step.first && i < count; ++i)
        move(step.first[rows[i]], states[0] + i * kWidth);
      for (u32 i = 0; step.second && i < count; ++i)
        move(step.second[rows[i]], states[1] + i * kWidth);
    };
    for (u32 i = 0; i < count; ++i) step.load(rows[i], kWidth, weights + i * kWidth);
    for_states([](const float* row, float* copy) { std::copy_n(row, kWidth, copy); });
    if (above.data == nullptr)
      std::copy_n(table.gradients + first * kWidth, count * kWidth, gradients);
    for (u32 i = 0; above.data != nullptr && i < count; ++i) {
      float sums[kWidth] = {};
      for (u32 use = table.slot_starts[first + i]; use < table.slot_starts[first + i + 1]; ++use) {
        const HostField& field = view.fields[table.uses[use] >> bits];
        const u32 sample = table.uses[use] & ((u32{1} << bits) - 1);
        const float share = field.share(sample);
        for (u64 j = 0; j < kWidth; ++j) sums[j] += share * above[sample][field.column + j];
      }
      std::copy_n(sums, kWidth, gradients + i * kWidth);
    }
    step.update(step.rule, step.control, gradients, weights, states[0], states[1], count * kWidth);
    for (u32 i = 0; i < count; ++i) step.store(weights + i * kWidth, kWidth, rows[i]);
    for_states([](float* row, const float* copy) { std::copy_n(copy, kWidth, row); });
  }
}

/// Slots are updated a few at a time, so that each loop is short and its turns overlap.
constexpr u32 kMostSlotsInBlock = 32;
constexpr u64 kElementsInBlock = 2048;

/// Row-wise Adagrad on a block. A row's rate is the end of a long chain, so all are found first.
/// `scaled` has room for the gradients, and may be where they are.
template <class Element>
void update_rowwise(const TableStep<Element>& step, const u32* rows, u32 count,
                    const float* gradients, float* scaled) {
  const u64 width = step.weights.width();
  const float decay = step.rule.weight_decay;
  const float scale = step.control.gradient_scale;
  Element* values[kMostSlotsInBlock];
  HWY_ALIGN float rates[kMostSlotsInBlock];
  for (u32 i = 0; i < count; ++i) {
    const Element* const row = values[i] = step.weights.template at<Element>(rows[i]);
    auto whole = hn::Zero(Full());
    float squares = 0;
    for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
      const auto g = hn::MulAdd(hn::Set(d, decay), load_floats(d, row + j),
                                hn::LoadU(d, gradients + i * width + j) * hn::Set(d, scale));
      hn::StoreU(g, d, scaled + i * width + j);
      if constexpr (std::is_same_v<decltype(d), Full>) {
        whole = hn::MulAdd(g, g, whole);
      } else {
        squares += hn::GetLane(hn::SumOfLanes(d, g * g));
      }
    });
    rates[i] = squares + hn::GetLane(hn::SumOfLanes(Full(), whole));
  }
  HWY_ALIGN float states[kMostSlotsInBlock];
  for (u32 i = 0; i < count; ++i) states[i] = *step.first[rows[i]];
  for_vectors(count, [&](auto d, u64 i) WEFT_VECTOR {
    const auto state =
        hn::LoadU(d, states + i) + hn::LoadU(d, rates + i) / hn::Set(d, static_cast<float>(width));
    hn::StoreU(state, d, states + i);
    hn::StoreU(
        hn::Set(d, step.control.learning_rate) / (hn::Sqrt(state) + hn::Set(d, step.rule.epsilon)),
        d, rates + i);
  });
  for (u32 i = 0; i < count; ++i) *step.first[rows[i]] = states[i];
  bool fits = true;
  for (u32 i = 0; i < count; ++i) {
    Element* const row = values[i];
    const float rate = rates[i];
    const u32 key = row_key(step.key, rows[i]);
    for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
      const auto old = load_floats(d, row + j);
      const auto w = hn::NegMulAdd(hn::Set(d, rate), hn::LoadU(d, scaled + i * width + j), old);
      if constexpr (TableStep<Element>::kRounds) {
        fits &= store_rounded(d, w, row, j, key);
      } else {
        hn::StoreU(w, d, row + j);
      }
    });
  }
  if (!fits) __atomic_store_n(step.overflow, 1, __ATOMIC_RELAXED);
}

template <class Element>
void update_rows(const HostView& view, const IdBatch& batch, const SlotRun& run,
                 const OutputGradient& above, const TableStep<Element> step) {
  const HostTable& table = view.tables[run.table];
  const u64 width = table.rows.width();
  const bool rowwise = step.rule.kind == OptimizerKind::rowwise_adagrad;
  if (width <= kNarrow && !rowwise) {
    return with_narrow_width(width, [&](auto columns) WEFT_VECTOR {
      update_narrow_rows<columns>(view, batch, run, above.rows, step);
    });
  }
  const auto block =
      static_cast<u32>(std::clamp<u64>(kElementsInBlock / width, 2, kMostSlotsInBlock));
  thread_local Scratch memory;
  float* const widened = memory.floats((block + 1) * width);
  float* const totals = widened + width;
  std::optional<SlotSums> sums;
  if (above.rows.data != nullptr) sums.emplace(view, batch, run, above);
  const auto fetch = [&](u32 slot) WEFT_VECTOR {
    if (slot >= run.end) return;
    const u32 row = table.slot_rows[slot];
    step.weights.template prefetch<Element, kIntoL2>(row);
    if (rowwise) {
      __builtin_prefetch(step.first[row]);
    } else if (step.first) {
      step.first.template prefetch<float, kIntoL2>(row);
    }
    if (step.second) step.second.template prefetch<float, kIntoL2>(row);
  };
  const auto fetch_next = [&](u32 slot) WEFT_VECTOR { fetch(slot + block); };
  for (u32 slot = run.begin; slot < run.begin + block; ++slot) fetch(slot);
  for (u32 first = run.begin; first < run.end; first += block) {
    const u32 count = std::min(block, run.end - first);
    const float* const gradients = sums ? totals : table.gradients + first * width;
    if (sums) (*sums)(first, first + count, totals, fetch_next);
    if (rowwise) {
      for (u32 i = 0; !sums && i < count; ++i) fetch_next(first + i);
      update_rowwise(step, table.slot_rows + first, count, gradients, totals);
      continue;
    }
    for (u32 i = 0; i < count; ++i) {
      if (!sums) fetch_next(first + i);
      const u32 row = table.slot_rows[first + i];
      if (step.kRounds) step.load(row, width, widened);
      step.update(step.rule, step.control, gradients + i * width,
                  step.kRounds ? widened : step.weights[row],
                  step.first ? step.first[row] : nullptr, step.second ? step.second[row] : nullptr,
                  width);
      if (step.kRounds) step.store(widened, width, row);
    }
  }
}

class HostEmbedding final : public Embedding::Kernels {
 public:
  explicit HostEmbedding(EmbeddingSetup given) : Kernels(std::move(given)), view_(setup) {
    if (setup.options.projected_width > 0) projection_.emplace(setup, view_);
    u64 most_runs = 0;
    for (u32 table = 0; table < view_.tables.size(); ++table) {
      const IdBatch::TablePlace& place = setup.batch->table(table);
      most_runs += update_cost(table).runs(place.slot_capacity, place.use_capacity);
    }
    runs_.reserve(most_runs);
  }

  void lookup(const Tensor& output) override { look_up(setup, view_, output); }

  void project(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
               const Tensor& output) override {
    projection_->forward(weights, bias, accumulate, relu, output);
  }

  void project_backward(const Tensor& output_gradient, const Tensor& weights,
                        const Tensor& weight_gradient, const ResultSink* sink) override {
    projection_->backward(output_gradient, weights, weight_gradient, sink);
  }

  bool projection_is_cheaper() const override { return projection_ && projection_->is_cheaper(); }

  void sum_gradients(const Tensor& output_gradient) override {
    const OutputGradient gradient(output_gradient);
    for_runs(/*with_frozen=*/true, [&](const SlotRun& run) HWY_ATTR {
      const HostTable& table = view_.tables[run.table];
      SlotSums(view_, *setup.batch, run, gradient)(
          run.begin, run.end, table.gradients + run.begin * table.rows.width(), [](u32) {});
    });
  }

  void square_sums(const Tensor& partials) override {
    for_rows(threads(), kNormPartials, setup.batch->total_slots() / 8, [&](u64 part) WEFT_VECTOR {
      float total = 0;
      for (u32 index = 0; index < view_.tables.size(); ++index) {
        const HostTable& table = view_.tables[index];
        if (table.frozen) continue;
        const u64 size = setup.batch->slot_count(index) * table.rows.width();
        const u64 piece = round_up(ceil_div(size, kNormPartials), kFloatsInLine);
        const u64 first = std::min(size, part * piece);
        total += sum_of_squares(table.gradients + first, std::min(piece, size - first));
      }
      partials.host_data()[part] = total;
    });
  }

  void update(const UpdateRule& rule, const Tensor& control, const TableState& state,
              const Tensor& output_gradient) override {
    const OutputGradient above(output_gradient);
    for_runs(/*with_frozen=*/false, [&](const SlotRun& run) HWY_ATTR {
      const auto on = [&]<class Element>(Element) HWY_ATTR {
        update_rows(view_, *setup.batch, run, above,
                    TableStep<Element>(view_.tables[run.table], run.table, rule, control, state));
      };
      setup.tables.type() == ElementType::fp16 ? on(Fp16{}) : on(float{});
    });
  }

 private:
  Threads& threads() const { return setup.device->threads(); }

  SlotCost update_cost(u32 table) const {
    const u64 row = view_.tables[table].rows.width() + kFloatsInLine;
    return {.for_slot = 6 * row, .for_use = row, .in_task = 8 * kElementsInTask};
  }

  void for_runs(bool with_frozen, FunctionRef<void(const SlotRun&)> body) {
    runs_.clear();
    for (u32 table = 0; table < view_.tables.size(); ++table) {
      if ((view_.tables[table].frozen && !with_frozen) || !setup.covers(table)) continue;
      cut_slots(view_.tables[table], table, setup.batch->slot_count(table), update_cost(table),
                runs_);
    }
    threads().run(runs_.size(), [&](u64 index) { body(runs_[index]); });
  }

  HostView view_;
  std::optional<Projection> projection_;
  std::vector<SlotRun> runs_;
};

Embedding::Kernels* new_host_embedding(EmbeddingSetup& setup) {
  return new HostEmbedding(std::move(setup));
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft {
namespace cpu {

HWY_EXPORT(new_host_embedding);

Embedding::Kernels* dispatch_host_embedding(EmbeddingSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(new_host_embedding)(setup);
}

}  // namespace cpu

std::unique_ptr<Embedding::Kernels> make_host_embedding(EmbeddingSetup setup) {
  return std::unique_ptr<Embedding::Kernels>(cpu::dispatch_host_embedding(setup));
}

}  // namespace weft
#endif
