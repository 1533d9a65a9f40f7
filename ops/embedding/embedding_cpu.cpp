#include "weft/ops/embedding/projection_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/embedding/embedding_cpu.cpp"
#include <hwy/foreach_target.h>

#include <atomic>
#include <optional>

#include "weft/ops/optimizer/optimizer_cpu.h"
#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// Enough rows on their way from memory to keep a core's miss buffers full.
constexpr u64 kRowsAhead = 16;

/// Rows this narrow, as those of a wide term are, cost more in loops than in arithmetic.
constexpr u64 kNarrow = 4;

/// Calls body(width), with the width as a constant.
template <u64 kWidth = kNarrow, class Body>
HWY_INLINE void with_narrow_width(u64 width, const Body& body) {
  if constexpr (kWidth > 1) {
    if (width < kWidth) return with_narrow_width<kWidth - 1>(width, body);
  }
  body(std::integral_constant<u64, kWidth>());
}

void look_up_field(const HostField& field, const TableRows& table_rows, u64 begin, u64 end,
                   bool add, const Rows& out) {
  const TableRows rows = table_rows;
  const u64 width = rows.width();
  const u32* const ids = field.ids;
  if (add && width <= kNarrow && field.bag_offsets == nullptr) {
    return with_narrow_width(width, [&, out](auto columns) WEFT_VECTOR {
      for (u64 sample = begin; sample < end; ++sample) {
        const float* const row = rows[ids[sample]];
        for (u64 j = 0; j < columns; ++j) out[sample][j] += row[j];
      }
    });
  }
  const u64 first_id = field.first_id(begin);
  const u64 end_id = field.first_id(end);
  for (u64 i = first_id; i < std::min(end_id, first_id + kRowsAhead); ++i)
    prefetch(rows[ids[i]], width);

  for (u64 sample = begin; sample < end; ++sample) {
    float* const target = out[sample] + field.column;
    if (field.bag_offsets == nullptr && !add) {
      if (sample + kRowsAhead < end) prefetch(rows[ids[sample + kRowsAhead]], width);
      copy_row(rows[ids[sample]], width, target);
      continue;
    }
    const u64 first = field.first_id(sample);
    const u64 last = field.first_id(sample + 1);
    const float share = first < last ? field.share(sample) : 0;
    for_sums(width, [&](auto sums) WEFT_VECTOR {
      if (add) sums.add(target);
      for (u64 i = first; i < last; ++i) {
        sums.prefetch(rows[ids[std::min(i + kRowsAhead, end_id - 1)]]);
        sums.add(rows[ids[i]], share);
      }
      sums.store(target);
    });
  }
}

/// The output gradient of one call.
struct OutputGradient {
  explicit OutputGradient(const Tensor& tensor) : rows(tensor), samples(tensor.rows()) {}

  /// One field's columns. They may fall into few of the cache's sets, so where bags read each of
  /// them many times, a thread keeps a dense copy for as long as it stays with that field.
  Rows dense_copy(const HostField& field, u64 width) const {
    thread_local Scratch memory;
    thread_local std::pair<u64, const HostField*> held;
    const Rows copy(memory.floats(samples * width), width);
    if (held == std::pair(call, &field)) return copy;
    held = {call, &field};
    for (u64 sample = 0; sample < samples; ++sample) {
      prefetch(rows[std::min(sample + kRowsAhead / 2, samples - 1)] + field.column, width);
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

/// Gathers a run's narrow rows side by side, so that the update works on whole vectors. `stored`
/// holds the weights, then the optimiser's states; `update` gets the gradients before them.
template <u64 kWidth, class Update>
void update_narrow_rows(const HostView& view, const IdBatch& batch, const SlotRun& run,
                        const Rows& above, std::span<const TableRows> stored,
                        const Update& update) {
  constexpr u32 kSlots = 64;
  const HostTable& table = view.tables[run.table];
  const u32 bits = batch.sample_bits();
  HWY_ALIGN float gathered[4][kSlots * kWidth];
  for (u32 first = run.begin; first < run.end; first += kSlots) {
    const u32 count = std::min(kSlots, run.end - first);
    const auto for_stored = [&](const auto& move) WEFT_VECTOR {
      for (u64 kind = 0; kind < stored.size(); ++kind) {
        const TableRows rows = stored[kind];
        for (u32 i = 0; i < count; ++i)
          move(rows[table.slot_rows[first + i]], gathered[kind + 1] + i * kWidth);
      }
    };
    for_stored([](const float* row, float* copy) { std::copy_n(row, kWidth, copy); });
    if (above.data == nullptr) {
      std::copy_n(table.gradients + first * kWidth, count * kWidth, gathered[0]);
    }
    for (u32 i = 0; above.data != nullptr && i < count; ++i) {
      float sums[kWidth] = {};
      for (u32 use = table.slot_starts[first + i]; use < table.slot_starts[first + i + 1]; ++use) {
        const HostField& field = view.fields[table.uses[use] >> bits];
        const u32 sample = table.uses[use] & ((u32{1} << bits) - 1);
        const float share = field.share(sample);
        for (u64 j = 0; j < kWidth; ++j) sums[j] += share * above[sample][field.column + j];
      }
      std::copy_n(sums, kWidth, gathered[0] + i * kWidth);
    }
    update(gathered[0], gathered[1], gathered[2], gathered[3], count * kWidth);
    for_stored([](float* row, const float* copy) { std::copy_n(copy, kWidth, row); });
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

  void lookup(const Tensor& output) override {
    const Rows out(output);
    const u64 samples = output.rows();
    const u64 fields = view_.fields.size();
    const bool adds = setup.options.combine == Combine::add;
    const u64 ids_in_field = ceil_div(setup.batch->total_ids() + 1, samples * fields);
    // With long bags, finishing one table before the next keeps its hot rows in the cache. With
    // single ids it is better that a thread writes the rows it will multiply next.
    const u64 field_groups = !adds && ids_in_field > 4 ? fields : 1;
    const u64 fields_in_task = fields / field_groups;
    constexpr u64 kIdsInTask = 2048;
    const u64 grain = std::max(kRowsAhead * 2, kIdsInTask / (ids_in_field * fields_in_task));
    const u64 ranges = ceil_div(samples, grain);
    threads().run(field_groups * ranges, [&](u64 task) HWY_ATTR {
      const u64 begin = task % ranges * grain;
      const u64 first = task / ranges * fields_in_task;
      for (u64 index = first; index < first + fields_in_task; ++index) {
        const HostField& field = view_.fields[index];
        look_up_field(field, view_.tables[field.table].rows, begin,
                      std::min(samples, begin + grain), adds && index > 0, out);
      }
    });
  }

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
    constexpr u32 kSlotsAhead = 6;
    const RowUpdate update_row = row_update(rule.kind);
    const auto& step = *reinterpret_cast<const UpdateControl*>(control.host_data());
    const u32 states = state_count(rule.kind);
    const OutputGradient above(output_gradient);
    for_runs(/*with_frozen=*/false, [&](const SlotRun& run) HWY_ATTR {
      const HostTable& table = view_.tables[run.table];
      const TableRows weights = table.rows;
      const TableRows first = states > 0 ? TableRows(state.first, run.table) : TableRows();
      const TableRows second = states > 1 ? TableRows(state.second, run.table) : TableRows();
      if (weights.width() <= kNarrow && rule.kind != OptimizerKind::rowwise_adagrad) {
        const TableRows stored[] = {weights, first, second};
        return with_narrow_width(weights.width(), [&](auto width) WEFT_VECTOR {
          update_narrow_rows<width>(view_, *setup.batch, run, above.rows, {stored, states + 1},
                                    [&](auto... arrays) { update_row(rule, step, arrays...); });
        });
      }
      const auto fetch = [&](u32 slot) WEFT_VECTOR {
        if (slot >= run.end) return;
        const u32 row = table.slot_rows[slot];
        prefetch(weights[row], weights.width());
        if (first) prefetch(first[row], first.width());
        if (second) prefetch(second[row], second.width());
      };
      const auto apply = [&](u32 slot, const float* gradient) WEFT_VECTOR {
        fetch(slot + kSlotsAhead);
        const u32 row = table.slot_rows[slot];
        update_row(rule, step, gradient, weights[row], first ? first[row] : nullptr,
                   second ? second[row] : nullptr, weights.width());
      };
      for (u32 slot = run.begin; slot < run.begin + kSlotsAhead; ++slot) fetch(slot);
      if (output_gradient) {
        return for_slot_gradients(view_, *setup.batch, run, above, apply);
      }
      for (u32 slot = run.begin; slot < run.end; ++slot) {
        apply(slot, table.gradients + slot * weights.width());
      }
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
      if (view_.tables[table].frozen && !with_frozen) continue;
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
