// Sums of an output's gradient by slot. Highway includes this once for each instruction set.
#if defined(WEFT_OPS_SLOT_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_SLOT_SUMS_INL_H
#undef WEFT_OPS_SLOT_SUMS_INL_H
#else
#define WEFT_OPS_SLOT_SUMS_INL_H
#endif

#include <atomic>

#include "weft/ops/embedding/host_view.h"
#include "weft/ops/rows-inl.h"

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

/// Sums the output gradient over the uses of the slots of one run.
class SlotSums {
 public:
  SlotSums(const HostView& view, const IdBatch& batch, const SlotRun& run,
           const OutputGradient& gradient)
      : table_(view.tables[run.table]),
        fields_(view.fields.data()),
        above_(gradient.rows),
        bits_(batch.sample_bits()),
        last_use_(table_.slot_starts[run.end] - 1) {
    constexpr u64 kUsesWorthACopy = 8;
    const std::vector<u32>& own = batch.table(run.table).fields;
    one_field_ = own.size() == 1;
    if (!one_field_) return;
    above_ = batch.id_count(own[0]) >= kUsesWorthACopy * gradient.samples
                 ? gradient.dense_copy(fields_[own[0]], table_.rows.width())
                 : Rows(above_.data + fields_[own[0]].column, above_.stride);
  }

  /// Writes a row for each slot from `begin` to `end`. `fetch` hears of each slot once, so that it
  /// can spread its prefetches over this work.
  template <class Fetch>
  HWY_INLINE void operator()(u32 begin, u32 end, float* totals, const Fetch& fetch) const {
    one_field_ && !table_.is_scaled ? sum<true>(begin, end, totals, fetch)
                                    : sum<false>(begin, end, totals, fetch);
  }

 private:
  /// The uses of a `kPlain` table differ in their sample alone.
  template <bool kPlain, class Fetch>
  HWY_INLINE void sum(u32 begin, u32 end, float* totals, const Fetch& fetch) const {
    constexpr u32 kUsesAhead = 6;
    const u64 width = table_.rows.width();
    const u32* const uses = table_.uses;
    const u32* const starts = table_.slot_starts;
    const u32 mask = (u32{1} << bits_) - 1;
    const u32 last_use = last_use_;
    const Rows above = above_;
    const auto row_of = [&](u32 use) WEFT_VECTOR {
      return above[use & mask] + (kPlain || one_field_ ? 0 : fields_[use >> bits_].column);
    };
    u32 fetched = begin;
    for_sums(width, [&](const auto zeros) WEFT_VECTOR {
      for (u32 slot = begin; slot < end; ++slot) {
        if (slot == fetched) fetch(fetched++);
        auto sums = zeros;
        for (u32 i = starts[slot], stop = starts[slot + 1]; i < stop; ++i) {
          sums.prefetch(row_of(uses[std::min(i + kUsesAhead, last_use)]));
          if (!kPlain && table_.is_scaled) {
            sums.add(row_of(uses[i]), fields_[uses[i] >> bits_].share(uses[i] & mask));
          } else {
            sums.add(row_of(uses[i]));
          }
        }
        sums.store(totals + (slot - begin) * width);
      }
    });
  }

  const HostTable& table_;
  const HostField* fields_;
  Rows above_;
  u32 bits_;
  u32 last_use_;
  bool one_field_ = false;
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
