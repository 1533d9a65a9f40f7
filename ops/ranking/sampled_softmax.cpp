#include "weft/ops/ranking/sampled_softmax.h"

#include <utility>

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/dense/portable_matmul.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/launching.h"
#include "weft/ops/ranking/sampled_softmax_cpu.h"
#include "weft/ops/ranking/sum_lines.h"

namespace weft {
namespace {

using cpu::SoftmaxStage;

/// Calls `part` with each part of the scratch, and its rows and columns.
void for_scratch_parts(SoftmaxWork& work, u64 width, FunctionRef<void(Tensor&, u64, u64)> part) {
  const Choices& c = work.choices;
  const u64 entries = c.entry_items.size();
  part(work.user_inverses, 1, c.users());
  part(work.kept, 1, entries);
  part(work.slopes, 1, entries);
  if (!c.user_weights) {
    part(work.logits, c.users(), work.negatives);
    part(work.item_inverses, 1, work.negatives + c.chosen_items());
    return part(work.directions, c.users(), width);
  }
  part(work.logits, c.users(), 4 * fours_in(work.negatives));
  part(work.units, work.negatives, width);
  part(work.terms, entries, 4);
  part(work.partials, std::max(c.user_lines.lines.rows(), c.item_lines.lines.rows()),
       4 * (fours_in(width) + 1));
}

/// Each part starts on a cache line, wherever the scratch does.
constexpr u64 kScratchAlignment = 16;

SoftmaxWork checked_softmax_work(const SoftmaxSettings& settings, const Choices& choices,
                                 const SoftmaxTensors& tensors) {
  constexpr std::string_view op = "sampled_softmax";
  const u64 users = tensors.users.rows();
  const u64 items = tensors.items.rows();
  const u64 width = tensors.users.columns();
  const u64 entries = choices.entry_items.size();
  require(settings.temperature >= SoftmaxSettings::kLeastTemperature,
          "{}: the temperature must be at least {}", op, SoftmaxSettings::kLeastTemperature);
  require(users > 0 && width > 0 && entries < kMaxDimension && choices.item_starts.size() > 0 &&
              choices.item_starts.size() <= items,
          "{}: it needs users, and items that begin with negatives", op);
  require_size(op, "the users", tensors.users, users * width);
  require_size(op, "the items", tensors.items, items * width);
  require_size(op, "the users' gradient", tensors.user_gradient, users * width);
  require_size(op, "the items' gradient", tensors.item_gradient, items * width);
  require(tensors.history.columns() >= users, "{}: the history needs a column for each user", op);
  require_size(op, "the control", tensors.control, 2);
  require_size(op, "the dropout's key", tensors.dropout_key, 1);
  require_size(op, "the users' starts", choices.user_starts, users + 1);

  SoftmaxWork work{tensors, settings, choices, items - choices.chosen_items()};
  require_size(op, "the negatives' weights", tensors.negative_weights, work.negatives);
  require_room(op, "the scratch", tensors.scratch,
               sampled_softmax_scratch(choices, work.negatives, width));
  const u64 start = tensors.scratch.offset();
  u64 used = 0;
  for_scratch_parts(work, width, [&](Tensor& part, u64 rows, u64 columns) {
    used = round_up(start + used, kScratchAlignment) - start;
    part = tensors.scratch.view(std::exchange(used, used + rows * columns), rows, columns);
  });
  work.logits = work.logits.slice_columns(0, work.negatives);
  return work;
}

ProfileEvent denominators_event(const SoftmaxWork& work) {
  return op_event("softmax denominators", 4 * work.logits.size(), 2 * work.logits.size());
}

ProfileEvent item_gradients_event(const SoftmaxWork& work) {
  const u64 entry_elements = work.kept.size() * work.users.columns();
  return op_event("item gradients", 4 * (entry_elements + work.items.size()),
                  2 * work.items.size());
}

void softmax_on_host(Device& device, const SoftmaxWork& work) {
  const auto run = [&](SoftmaxStage stage, const ProfileEvent& event) {
    profiled(device, event, [&] { cpu::softmax_stage(device.threads(), stage, work); });
  };
  const u64 entry_elements = work.kept.size() * work.users.columns();
  const u64 item_elements = work.items.size();
  const Tensor negatives = work.items.slice_rows(0, work.negatives);

  run(SoftmaxStage::unit_items, op_event("unit items", 3 * item_elements, 2 * item_elements));
  run(SoftmaxStage::pool_users, op_event("pool histories", 2 * entry_elements, entry_elements));
  matmul(device, work.directions, negatives, work.logits, {.transpose_b = true});
  run(SoftmaxStage::denominators, denominators_event(work));
  matmul(device, work.logits, negatives, work.user_gradient);
  matmul(device, work.logits, work.directions, work.item_gradient.slice_rows(0, work.negatives),
         {.transpose_a = true});
  run(SoftmaxStage::user_gradients, op_event("user gradients", 4 * entry_elements, entry_elements));
  run(SoftmaxStage::item_gradients, item_gradients_event(work));
}

/// Launches a kernel on the early lines, or else on the others and on so many whole rows.
template <class... More>
void launch_on_lines(Device& device, std::string_view kernel, const SoftmaxWork& w,
                     const Choices::Lines& all, bool early, u64 whole_rows, const More&... more) {
  const u32 first = early ? 0 : all.early;
  const auto end = static_cast<u32>(early ? all.early : all.lines.rows());
  const auto rows = static_cast<u32>(early ? 0 : whole_rows);
  launch(device, op_kernels(), kernel,
         {ceil_div(u64{end} - first + rows, SumLines::kInGroup),
          device.info().takes_gpu_forms() ? kGroupSize : SumLines::kInGroup},
         {all.lines, first, end, rows, w.partials, static_cast<u32>(w.users.columns()),
          static_cast<u32>(w.negatives), more...});
}

void launch_histories(Device& device, const SoftmaxWork& w) {
  enum HistoryStages : u32 { pool = 1, numerators = 2 };
  const Choices& c = w.choices;
  const SoftmaxSettings& s = w.settings;
  const auto run = [&](u32 stages) {
    for (const bool early : {true, false}) {
      launch_on_lines(device, "softmax_histories", w, c.user_lines, early,
                      (stages & pool) != 0 ? w.negatives : 0, c.entry_items, c.history_weights,
                      c.target_weights, dropout_threshold(s.history_dropout),
                      1 / (1 - s.history_dropout), w.dropout_key, 1 / s.temperature, kLeastSquare,
                      kLeastRemainder, w.control, w.items, w.units, w.users, w.user_inverses,
                      w.kept, w.slopes, w.terms, w.user_gradient, w.history, w.history.stride(),
                      stages);
    }
  };
  // A history that several groups share is whole only after a launch.
  if (c.user_lines.early == 0) return run(pool | numerators);
  run(pool);
  run(numerators);
}

/// In FP32 the library multiplies. In the other precisions the tile product takes what is too small
/// for a library to gain on, with no launch to narrow the factors, and in launches that can be
/// shared.
void multiply_for_softmax(Device& device, const Tensor& a, const Tensor& b, const Tensor& c,
                          const MatmulOptions& options) {
  constexpr u64 kLeastLibraryFlops = 300'000'000;
  const u64 flops = 2 * c.size() * (options.transpose_a ? a.rows() : a.columns());
  if (device.options().precision == Precision::fp32 || flops >= kLeastLibraryFlops)
    return matmul(device, a, b, c, options);
  profiled(device, op_event("matmul", flops, a.size() + b.size() + c.size()),
           [&] { portable_matmul(device, a, b, c, options); });
}

/// The users are not brought to unit length: their lengths go into the logits' gradients instead.
void softmax_in_dialect(Device& device, const SoftmaxWork& w) {
  constexpr u64 kNegativesForItem = 32;
  const Choices& c = w.choices;
  const u64 entry_elements = w.kept.size() * w.users.columns();
  profiled(device,
           op_event("pool histories", 6 * entry_elements + 3 * w.units.size(),
                    entry_elements + 2 * w.units.size()),
           [&] { launch_histories(device, w); });
  multiply_for_softmax(device, w.users, w.units, w.logits, {.transpose_b = true});
  profiled(device, denominators_event(w), [&] {
    const u32 items = std::max(power_of_two_for(w.negatives / kNegativesForItem, kGroupSize), 32U);
    launch(device, op_kernels(), "softmax_denominators",
           {c.users(), device.info().takes_gpu_forms() ? items : 1},
           {static_cast<u32>(w.negatives), static_cast<u32>(w.users.columns()),
            1 / w.settings.temperature, w.settings.denominator_weight, w.control, c.user_weights,
            w.negative_weights, w.users, w.user_inverses, w.logits, w.user_gradient, w.history,
            w.history.stride()});
  });
  multiply_for_softmax(device, w.logits, w.units, w.user_gradient, {.accumulate = true});
  multiply_for_softmax(device, w.logits, w.users, w.item_gradient.slice_rows(0, w.negatives),
                       {.transpose_a = true});
  profiled(device, item_gradients_event(w), [&] {
    for (const bool early : {true, false}) {
      launch_on_lines(device, "softmax_item_gradients", w, c.item_lines, early, w.negatives,
                      c.item_entries, c.entry_users, w.slopes, w.kept, w.users, w.user_gradient,
                      w.items, kLeastSquare, w.item_gradient);
    }
  });
}

}  // namespace

u64 sampled_softmax_scratch(const Choices& choices, u64 negatives, u64 width) {
  SoftmaxWork work{{}, {}, choices, negatives};
  u64 elements = 0;
  for_scratch_parts(work, width, [&](Tensor&, u64 rows, u64 columns) {
    elements += checked_product(rows, columns) + kScratchAlignment;
  });
  return elements;
}

void sampled_softmax(Device& device, const SoftmaxSettings& settings, const Choices& choices,
                     const SoftmaxTensors& tensors) {
  const SoftmaxWork work = checked_softmax_work(settings, choices, tensors);
  if (device.host() != nullptr) return softmax_on_host(device, work);
  softmax_in_dialect(device, work);
}

void draw_negatives(Device& device, const Tensor& starts, u32 first, const Tensor& keys,
                    const Tensor& rows, const Tensor& weights) {
  constexpr std::string_view op = "draw_negatives";
  require_room(op, "the starts", starts, 2);
  require_shape(op, "the column of keys", keys, rows.rows(), 1);
  require_contiguous(op, "the rows", rows);
  require_size(op, "the weights", weights, rows.size());
  require(std::max(rows.size(), starts.size()) < kMaxDimension, "{}: cannot draw {} from {}", op,
          rows.size(), starts.size() - 1);
  profiled(device, op_event("draw negatives", 0, 2 * rows.size()), [&] {
    launch(device, op_kernels(), op, grid_of_items(rows.size()),
           {keys, static_cast<u32>(keys.rows()), stride32(keys), static_cast<u32>(rows.columns()),
            starts, static_cast<u32>(starts.size() - 1), first, rows, weights});
  });
}

}  // namespace weft
