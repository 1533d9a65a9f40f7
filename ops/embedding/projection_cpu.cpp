#include "weft/ops/embedding/projection_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/embedding/projection_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/embedding/row_codec-inl.h"
#include "weft/runtime/host.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

const HostField& field_of(const Projection& p, u32 table) {
  return p.view.fields[p.setup.batch->table(table).fields[0]];
}

void gather_distinct_rows(const Projection& p, const SlotRun& run) {
  constexpr u32 kRowsAhead = 16;
  const HostTable& table = p.view.tables[run.table];
  const u64 width = table.rows.width();
  float* const rows = p.places[run.table].rows;
  with_elements(table.rows.type(), [&]<class Element>(Element) WEFT_VECTOR {
    for (u32 slot = run.begin; slot < run.end + kRowsAhead; ++slot) {
      if (slot < run.end) table.rows.prefetch<Element>(table.slot_rows[slot]);
      if (slot < run.begin + kRowsAhead) continue;
      const u32 ready = slot - kRowsAhead;
      const u32 row = table.slot_rows[ready];
      decode_row(table.rows.at<Element>(row), table.rows.scale<Element>(row), width,
                 rows + ready * width);
    }
  });
}

/// Some of the layer's units, and their products for every slot.
struct Band {
  u64 first;
  u64 units;
  float* products;
};

void multiply_distinct_rows(const Projection& p, const SlotRun& run, const float* weights,
                            const Band& band) {
  const Projection::Place& place = p.places[run.table];
  const u64 width = p.view.tables[run.table].rows.width();
  p.setup.device->host()->gemm_in_task(
      {run.end - run.begin,
       band.units,
       width,
       {place.rows + run.begin * width, width, 1},
       {weights + field_of(p, run.table).column * p.units + band.first, p.units, 1},
       band.products + (place.first_slot + run.begin) * band.units,
       band.units});
}

void sum_products(const Projection& p, const Band band, u64 begin, u64 end, const float* bias,
                  bool accumulate, bool relu, const Rows out) {
  constexpr u64 kFloatsAhead = 256;
  const u64 ahead = ceil_div(kFloatsAhead, band.units);
  for (u64 sample = begin; sample < end; ++sample) {
    const u64 next = std::min(sample + ahead, end - 1);
    float* const target = out[sample] + band.first;
    for (u64 j = 0; j < band.units; j += kFloatsInLine)
      prefetch_to_write(out[next] + band.first + j);
    for_sums(band.units, [&](auto sums) WEFT_VECTOR {
      for (const HostField& field : p.fields) {
        const Rows products(band.products + p.places[field.table].first_slot * band.units,
                            band.units);
        if (field.bag_offsets == nullptr) {
          sums.prefetch(products[field.slots[next]]);
          sums.add(products[field.slots[sample]]);
          continue;
        }
        for (u64 i = field.bag_offsets[sample]; i < field.bag_offsets[sample + 1]; ++i) {
          sums.add(products[field.slots[i]], field.share(sample));
        }
      }
      if (accumulate) sums.add(target);
      if (bias) sums.add(bias + band.first);
      if (relu) sums.relu();
      sums.store(target);
    });
  }
}

/// Products that outgrow a core's cache are made and summed in bands of units, a band for each
/// thread at a time, so that they stay with the core that made them.
void run_forward(const Projection& p, const Tensor& weights, const Tensor& bias, bool accumulate,
                 bool relu, const Tensor& output) {
  constexpr u64 kBandUnits = 64;
  constexpr u64 kMostUnbandedProducts = u64{1} << 18;
  Threads& threads = p.setup.device->threads();
  const u64 slots = p.slots;
  const u64 band_units =
      slots * p.units <= kMostUnbandedProducts ? p.units : std::min(p.units, kBandUnits);
  const u64 bands = ceil_div(p.units, band_units);
  const u64 runs = p.runs.size();
  const u64 samples = output.rows();
  const u64 grain = ceil_div(2 * kElementsInTask, band_units * ceil_div(p.ids() + 1, samples));
  const u64 ranges = ceil_div(samples, grain);

  if (bands > 1) threads.run(runs, [&](u64 run) HWY_ATTR { gather_distinct_rows(p, p.runs[run]); });
  for (u64 done = 0; done < bands; done += threads.count()) {
    const u64 count = std::min<u64>(threads.count(), bands - done);
    const auto band = [&](u64 index) HWY_ATTR {
      const u64 first = (done + index) * band_units;
      return Band{first, std::min(band_units, p.units - first),
                  p.products.host_data() + index * slots * band_units};
    };
    threads.run(count * runs, [&](u64 task) HWY_ATTR {
      if (bands == 1) gather_distinct_rows(p, p.runs[task]);
      multiply_distinct_rows(p, p.runs[task % runs], weights.host_data(), band(task / runs));
    });
    threads.run(count * ranges, [&](u64 task) HWY_ATTR {
      const u64 begin = task % ranges * grain;
      sum_products(p, band(task / ranges), begin, std::min(samples, begin + grain),
                   bias.host_data(), accumulate, relu, Rows(output));
    });
  }
}

/// Sums the output gradient for each slot of a run, into rows `pitch` apart.
void sum_for_slots(const Projection& p, const SlotRun& run, const Rows& above, float* sums_out,
                   u64 pitch) {
  constexpr u32 kUsesAhead = 4;
  // A hot id is summed in pieces, so that the later columns find their rows still in L1's pages.
  constexpr u32 kUsesInPiece = 8;
  const HostTable& table = p.view.tables[run.table];
  const HostField& field = field_of(p, run.table);
  const u32 sample_mask = (u32{1} << p.setup.batch->sample_bits()) - 1;
  const u32 last_use = table.slot_starts[run.end] - 1;
  const u32* const uses = table.uses;
  for (u32 slot = run.begin; slot < run.end; ++slot) {
    float* const total = sums_out + (slot - run.begin) * pitch;
    const u32 begin = table.slot_starts[slot];
    const u32 end = table.slot_starts[slot + 1];
    for (u32 first = begin; first < end; first += kUsesInPiece) {
      const u32 count = std::min(end - first, kUsesInPiece);
      const u32 ahead = std::max(count, kUsesAhead);
      for_sums(p.units, [&](auto sums) WEFT_VECTOR {
        if (first > begin) sums.add(total);
        for (u32 use = first; use < first + count; ++use) {
          sums.prefetch(above[uses[std::min(use + ahead, last_use)] & sample_mask]);
          const u32 sample = uses[use] & sample_mask;
          if (is_scaled(field.pooling)) {
            sums.add(above[sample], field.share(sample));
          } else {
            sums.add(above[sample]);
          }
        }
        sums.store(total);
      });
    }
  }
}

void run_backward(const Projection& p, const Tensor& output_gradient, const Tensor& weights,
                  const Tensor& weight_gradient, const ResultSink* sink) {
  Threads& threads = p.setup.device->threads();
  Host& host = *p.setup.device->host();
  const u64 units = p.units;
  const auto gradient_of = [&](u32 table) {
    return weight_gradient.host_data() + field_of(p, table).column * units;
  };

  threads.run(p.runs.size(), [&](u64 index) HWY_ATTR {
    thread_local Scratch memory;
    const SlotRun& run = p.runs[index];
    const HostTable& table = p.view.tables[run.table];
    const Projection::Place& place = p.places[run.table];
    const u64 width = table.rows.width();
    const u64 slots = run.end - run.begin;
    // The extra line spreads a column over the cache's sets.
    const u64 pitch = round_up(units, kFloatsInLine) + kFloatsInLine;
    float* const sums = memory.floats(slots * pitch);
    sum_for_slots(p, run, Rows(output_gradient), sums, pitch);

    const HostMatrix own{weights.host_data() + field_of(p, run.table).column * units, units, 1};
    host.gemm_in_task({slots,
                       width,
                       units,
                       {sums, pitch, 1},
                       own.transposed(),
                       table.gradients + run.begin * width,
                       width});
    float* const target = place.run_count == 1
                              ? gradient_of(run.table)
                              : place.partials + (index - place.first_run) * width * units;
    host.gemm_in_task({.m = width,
                       .n = units,
                       .k = slots,
                       .a = {place.rows + run.begin * width, 1, width},
                       .b = {sums, pitch, 1},
                       .c = target,
                       .c_stride = units,
                       .sink = place.run_count == 1 ? sink : nullptr});
  });

  const auto is_whole = [&](const HostField& field) {
    return p.places[field.table].run_count == 1;
  };
  if (std::all_of(p.fields.begin(), p.fields.end(), is_whole)) return;
  constexpr u64 kPiecesOfTable = 8;
  threads.run(p.fields.size() * kPiecesOfTable, [&](u64 task) HWY_ATTR {
    const HostField& field = p.fields[task / kPiecesOfTable];
    const u32 table = field.table;
    const Projection::Place& place = p.places[table];
    const u64 size = p.view.tables[table].rows.width() * units;
    const u64 piece = round_up(ceil_div(size, kPiecesOfTable), 8 * kFloatsInLine);
    const u64 first = task % kPiecesOfTable * piece;
    if (is_whole(field) || first >= size) return;
    sum_strided_rows(place.partials + first, place.run_count, size, std::min(piece, size - first),
                     gradient_of(table) + first);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {
namespace {

/// Summing one gradient row costs about what two elements of a slot's row do in the products. The
/// cut sets the order of the weight gradient's sum, so it must not depend on the thread count.
SlotCost projection_cost(u64 width) {
  constexpr u64 kSlotsInRun = 160;
  return {.for_slot = width, .for_use = 2, .in_task = kSlotsInRun * std::max<u64>(width, 16)};
}

}  // namespace

HWY_EXPORT(run_forward);
HWY_EXPORT(run_backward);

Projection::Projection(const EmbeddingSetup& setup, const HostView& view)
    : setup(setup), view(view), units(setup.options.projected_width), places(view.tables.size()) {
  u64 row_elements = 0;
  u64 most_slots = 0;
  u64 partial_rows = 0;
  u64 most_runs = 0;
  for (const HostField& field : view.fields) {
    const u32 table = field.table;
    if (!setup.is_among(TableChoice::unshared, table)) continue;
    fields.push_back(field);
    const IdBatch::TablePlace& place = setup.batch->table(table);
    const u64 width = view.tables[table].rows.width();
    const u64 count = projection_cost(width).runs(place.slot_capacity, place.use_capacity);
    row_elements += place.slot_capacity * width;
    most_slots += place.slot_capacity;
    partial_rows += count * width;
    most_runs += count;
  }
  rows = make_tensor(*setup.device, 1, row_elements);
  products = make_tensor(*setup.device, std::max(most_slots, partial_rows), units);
  runs.reserve(most_runs);
}

void Projection::forward(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
                         const Tensor& output) {
  runs.clear();
  Place next{.rows = rows.host_data(), .partials = products.host_data()};
  for (u32 table = 0; table < view.tables.size(); ++table) {
    if (!setup.is_among(TableChoice::unshared, table)) continue;
    const u64 width = view.tables[table].rows.width();
    const u64 count = setup.batch->slot_count(table);
    next.first_run = runs.size();
    cut_slots(view.tables[table], table, count, projection_cost(width), runs);
    next.run_count = runs.size() - next.first_run;
    places[table] = next;
    next.rows += count * width;
    next.first_slot += count;
    next.partials += next.run_count * width * units;
  }
  slots = next.first_slot;
  HWY_DYNAMIC_DISPATCH(run_forward)(*this, weights, bias, accumulate, relu, output);
}

void Projection::backward(const Tensor& output_gradient, const Tensor& weights,
                          const Tensor& weight_gradient, const ResultSink* sink) {
  HWY_DYNAMIC_DISPATCH(run_backward)(*this, output_gradient, weights, weight_gradient, sink);
}

u64 Projection::ids() const {
  u64 total = 0;
  for (const HostField& field : fields) total += field.first_id(setup.batch->samples());
  return total;
}

bool Projection::is_cheaper() const {
  // In multiplications for each unit. Adding an element that comes from L2 or L3 costs about as
  // much as four of them, and the many small products run a tenth slower than one large one.
  constexpr double kCostOfAdding = 4;
  constexpr double kSmallProducts = 1.1;
  const IdBatch& batch = *setup.batch;
  if (!batch.grouped()) return false;
  const double products_made = setup.options.trainable ? 3 : 1;
  const double passes = setup.options.trainable ? 2 : 1;
  // Shared fields cost the same either way, but for one more pass over the output.
  const u64 additions = ids() + (fields.size() < view.fields.size() ? batch.samples() : 0);
  double projected = passes * kCostOfAdding * static_cast<double>(additions);
  u64 columns = 0;
  for (u32 table = 0; table < view.tables.size(); ++table) {
    if (!setup.is_among(TableChoice::unshared, table)) continue;
    const u64 width = view.tables[table].rows.width();
    projected +=
        kSmallProducts * products_made * static_cast<double>(batch.slot_count(table) * width);
    columns += width;
  }
  return projected < products_made * static_cast<double>(batch.samples() * columns);
}

}  // namespace weft::cpu
#endif
