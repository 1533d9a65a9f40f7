#include "weft/ops/embedding/lookup_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/embedding/lookup_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/embedding/row_codec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// Enough rows on their way from memory to keep a core's miss buffers full.
constexpr u64 kRowsAhead = 16;
/// Most of the ids in long bags are hot ones, which need no fetching.
constexpr u64 kIdsAheadInBags = 48;

template <class Element>
void look_up_field(const HostField& field, const TableRows& table_rows, u64 begin, u64 end,
                   bool add, const Rows& out) {
  const TableRows rows = table_rows;
  const u64 width = rows.width();
  const u32* const ids = field.ids;
  if (add && width <= kNarrow && field.bag_offsets == nullptr) {
    return with_narrow_width(width, [&, out](auto columns) WEFT_VECTOR {
      for (u64 sample = begin; sample < end; ++sample) {
        float row[kNarrow];
        decode_row(rows.at<Element>(ids[sample]), rows.scale<Element>(ids[sample]), columns, row);
        for (u64 j = 0; j < columns; ++j) out[sample][j] += row[j];
      }
    });
  }
  const u64 first_id = field.first_id(begin);
  const u64 end_id = field.first_id(end);
  const u64 ahead = field.bag_offsets == nullptr ? kRowsAhead : kIdsAheadInBags;
  for (u64 i = first_id; i < std::min(end_id, first_id + ahead); ++i)
    rows.prefetch<Element>(ids[i]);

  for (u64 sample = begin; sample < end; ++sample) {
    float* const target = out[sample] + field.column;
    if (field.bag_offsets == nullptr && !add) {
      if (sample + kRowsAhead < end) rows.prefetch<Element>(ids[sample + kRowsAhead]);
      decode_row(rows.at<Element>(ids[sample]), rows.scale<Element>(ids[sample]), width, target);
      continue;
    }
    const u64 first = field.first_id(sample);
    const u64 last = field.first_id(sample + 1);
    const float share = first < last ? field.share(sample) : 0;
    for_sums(width, [&](auto sums) WEFT_VECTOR {
      sums.prefetch(out[std::min(sample + 2, end - 1)] + field.column);
      if (add) sums.add(target);
      for (u64 i = first; i < last; ++i) {
        const u32 later = ids[std::min(i + ahead, end_id - 1)];
        sums.template prefetch<kIntoL2>(rows.at<Element>(later));
        rows.prefetch_scale<Element>(later);
        sums.add(rows.at<Element>(ids[i]), share * rows.scale<Element>(ids[i]));
      }
      sums.store(target);
    });
  }
}

void run_look_up(const EmbeddingSetup& setup, const HostView& view, const Tensor& output) {
  const Rows out(output);
  const u64 samples = output.rows();
  const u64 fields = view.fields.size();
  const bool adds = setup.options.combine == Combine::add;
  const u64 ids_in_field = ceil_div(setup.batch->total_ids() + 1, samples * fields);
  // With long bags, finishing one table before the next keeps its hot rows in the cache. With
  // single ids it is better that a thread writes the rows it will multiply next.
  const u64 field_groups = !adds && ids_in_field > 4 ? fields : 1;
  const u64 fields_in_task = fields / field_groups;
  const u64 ids_in_task = field_groups > 1 ? 8192 : 2048;
  const u64 grain = std::max(kRowsAhead * 2, ids_in_task / (ids_in_field * fields_in_task));
  const u64 ranges = ceil_div(samples, grain);
  setup.device->threads().run(field_groups * ranges, [&](u64 task) HWY_ATTR {
    const u64 begin = task % ranges * grain;
    const u64 first = task / ranges * fields_in_task;
    with_elements(setup.tables.type(), [&]<class Element>(Element) WEFT_VECTOR {
      for (u64 index = first; index < first + fields_in_task; ++index) {
        const HostField& field = view.fields[index];
        if (!setup.covers(field.table)) continue;
        look_up_field<Element>(field, view.tables[field.table].rows, begin,
                               std::min(samples, begin + grain), adds && index > 0, out);
      }
    });
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_look_up);

void look_up(const EmbeddingSetup& setup, const HostView& view, const Tensor& output) {
  HWY_DYNAMIC_DISPATCH(run_look_up)(setup, view, output);
}

}  // namespace weft::cpu
#endif
