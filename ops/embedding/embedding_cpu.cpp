#include "weft/ops/embedding/projection_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/embedding/embedding_cpu.cpp"
#include <hwy/foreach_target.h>

#include <atomic>
#include <optional>

#include "weft/ops/embedding/lookup_cpu.h"
#include "weft/ops/embedding/row_codec-inl.h"
#include "weft/ops/optimizer/optimizer_cpu.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// The output gradient of one call.
struct OutputGradient {
  explicit OutputGradient(const Tensor& tensor) : rows(tensor), samples(tensor.rows()) {}

  /// One field's columns. They may fall into few of the cache's sets, so where bags read each of
  /// them many times, a thread keeps a dense copy for as long as it stays with that field.
  Rows dense_copy(const HostField& field, u64 width) const {
    constexpr u64 kRowsAhead = 8;
    thread_local Scratch memory;
    thread_local std::pair<u64, const HostField*> held;
    const Rows copy(memory.floats(samples * width), width);
    if (held == std::pair(call, &field)) return copy;
    held = {call, &field};
    for (u64 sample = 0; sample < samples; ++sample) {
      prefetch(rows[std::min(sample + kRowsAhead, samples - 1)] + field.column, width);
      copy_row(rows[sample] + field.column, width, copy[sample]);
    }
    return copy;
  }

  static inline std::atomic<u64> calls = 0;
  Rows rows;
  u64 samples;
  u64 call = ++calls;
};

/// Sums the output gradient over the uses of each slot of a run, and hands each sum on.
template <class Consume>
HWY_INLINE void for_slot_gradients(const HostView& view, const IdBatch& batch, const SlotRun& run,
                                   const OutputGradient& gradient, const Consume& consume) {
  constexpr u32 kUsesAhead = 8;
  constexpr u64 kUsesWorthACopy = 8;
  thread_local Scratch memory;
  const HostTable& table = view.tables[run.table];
  const u64 width = table.rows.width();
  float* const total = memory.floats(width);
  const HostField* const fields = view.fields.data();
  const u32* const uses = table.uses;
  const bool has_mean = table.has_mean;
  const u32 bits = batch.sample_bits();
  const u32 sample_mask = (u32{1} << bits) - 1;
  const u32 last_use = table.slot_starts[run.end] - 1;
  const std::vector<u32>& own_fields = batch.table(run.table).fields;
  const bool copies =
      own_fields.size() == 1 && batch.id_count(own_fields[0]) >= kUsesWorthACopy * gradient.samples;
  const Rows above = copies ? gradient.dense_copy(fields[own_fields[0]], width) : gradient.rows;
  const auto row_of = [&](u32 use) WEFT_VECTOR {
    return above[use & sample_mask] + (copies ? 0 : fields[use >> bits].column);
  };
  for (u32 slot = run.begin; slot < run.end; ++slot) {
    const u32 first = table.slot_starts[slot];
    const u32 end = table.slot_starts[slot + 1];
    for_sums(width, [&](auto sums) WEFT_VECTOR {
      for (u32 i = first; i < end; ++i) {
        sums.prefetch(row_of(uses[std::min(i + kUsesAhead, last_use)]));
        if (has_mean) {
          sums.add(row_of(uses[i]), fields[uses[i] >> bits].share(uses[i] & sample_mask));
        } else {
          sums.add(row_of(uses[i]));
        }
      }
      sums.store(total);
    });
    consume(slot, total);
  }
}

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
        table(index),
        step(kRounds ? *state.step.host_data<u32>() : 0),
        overflow(kRounds ? state.overflows.host_data<u32>() + index : nullptr) {}

  HWY_INLINE void load(u32 row, u64 width, float* values) const {
    decode_row(weights.at<Element>(row), 1, width, values);
  }

  HWY_INLINE void store(const float* values, u64 width, u32 row) const {
    if constexpr (!kRounds) {
      copy_row(values, width, weights[row]);
    } else if (round_row(values, width, rounding_key(step, table, row), weights.at<Fp16>(row))) {
      __atomic_store_n(overflow, 1, __ATOMIC_RELAXED);
    }
  }

  const UpdateRule& rule;
  const UpdateControl& control;
  RowUpdate update;
  TableRows weights;
  TableRows first;
  TableRows second;
  u32 table;
  u32 step;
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

template <class Element>
void update_rows(const HostView& view, const IdBatch& batch, const SlotRun& run,
                 const OutputGradient& above, const TableStep<Element> step) {
  constexpr u32 kSlotsAhead = 6;
  const HostTable& table = view.tables[run.table];
  const u64 width = table.rows.width();
  if (width <= kNarrow && step.rule.kind != OptimizerKind::rowwise_adagrad) {
    return with_narrow_width(width, [&](auto columns) WEFT_VECTOR {
      update_narrow_rows<columns>(view, batch, run, above.rows, step);
    });
  }
  thread_local Scratch memory;
  float* const widened = step.kRounds ? memory.floats(width) : nullptr;
  const auto fetch = [&](u32 slot) WEFT_VECTOR {
    if (slot >= run.end) return;
    const u32 row = table.slot_rows[slot];
    step.weights.template prefetch<Element>(row);
    if (step.first) step.first.template prefetch<float>(row);
    if (step.second) step.second.template prefetch<float>(row);
  };
  const auto apply = [&](u32 slot, const float* gradient) WEFT_VECTOR {
    fetch(slot + kSlotsAhead);
    const u32 row = table.slot_rows[slot];
    if (step.kRounds) step.load(row, width, widened);
    step.update(step.rule, step.control, gradient, step.kRounds ? widened : step.weights[row],
                step.first ? step.first[row] : nullptr, step.second ? step.second[row] : nullptr,
                width);
    if (step.kRounds) step.store(widened, width, row);
  };
  for (u32 slot = run.begin; slot < run.begin + kSlotsAhead; ++slot) fetch(slot);
  if (above.rows.data != nullptr) return for_slot_gradients(view, batch, run, above, apply);
  for (u32 slot = run.begin; slot < run.end; ++slot) apply(slot, table.gradients + slot * width);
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
                        const Tensor& weight_gradient) override {
    projection_->backward(output_gradient, weights, weight_gradient);
  }

  bool projection_is_cheaper() const override { return projection_ && projection_->is_cheaper(); }

  void sum_gradients(const Tensor& output_gradient) override {
    const OutputGradient gradient(output_gradient);
    for_runs(/*with_frozen=*/true, [&](const SlotRun& run) HWY_ATTR {
      const HostTable& table = view_.tables[run.table];
      const u64 width = table.rows.width();
      for_slot_gradients(view_, *setup.batch, run, gradient,
                         [&](u32 slot, const float* sum)
                             WEFT_VECTOR { copy_row(sum, width, table.gradients + slot * width); });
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
