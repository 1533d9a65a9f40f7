#include "weft/ops/ranking/sampled_softmax.h"

#include <utility>

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/launching.h"
#include "weft/ops/ranking/sampled_softmax_cpu.h"

namespace weft {
namespace {

using cpu::SoftmaxStage;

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
  for (const Tensor* each : {&choices.entry_users, &choices.entry_items, &choices.target_weights,
                             &choices.history_weights, &choices.item_entries})
    require_size(op, "an array of entries", *each, entries);

  SoftmaxWork work{tensors, settings, choices, items + 1 - choices.item_starts.size()};
  require_size(op, "the negatives' weights", tensors.negative_weights, work.negatives);
  require_room(op, "the scratch", tensors.scratch,
               sampled_softmax_scratch(users, items, work.negatives, entries, width));
  u64 used = 0;
  const auto take = [&](u64 rows, u64 columns) {
    const u64 first = std::exchange(used, used + round_up(rows * columns, kScratchAlignment));
    return tensors.scratch.view(first, rows, columns);
  };
  work.directions = take(users, width);
  work.logits = take(users, work.negatives);
  work.user_inverses = take(1, users);
  work.item_inverses = take(1, items);
  work.kept = take(1, entries);
  work.slopes = take(1, entries);
  work.extras = take(entries, 2);
  return work;
}

void launch_softmax_stage(Device& device, SoftmaxStage stage, const SoftmaxWork& w) {
  const Choices& c = w.choices;
  const SoftmaxSettings& s = w.settings;
  const auto width = static_cast<u32>(w.users.columns());
  const u64 users = w.users.rows();
  const u64 entries = c.entry_items.size();
  const u64 chosen = w.items.rows() - w.negatives;
  const auto run = [&](std::string_view kernel, Grid grid, std::initializer_list<Argument> list) {
    launch(device, op_kernels(), kernel, grid, list);
  };
  const auto to_unit = [&](const Tensor& x, const Tensor& unit, const Tensor& inverses) {
    run("unit_rows", grid_of_items(x.rows()), {x.rows(), width, kLeastSquare, x, unit, inverses});
  };
  const auto from_unit = [&](const Tensor& unit, const Tensor& inverses, const Tensor& gradient) {
    run("unit_rows_backward", grid_of_items(unit.rows()),
        {unit.rows(), width, unit, inverses, gradient});
  };
  switch (stage) {
    case SoftmaxStage::unit_items:
      return to_unit(w.items, w.items, w.item_inverses);
    case SoftmaxStage::pool_users:
      run("pool_histories", grid_of_fours(users, width),
          {users, width, w.negatives, c.user_starts, c.entry_items, c.history_weights,
           dropout_threshold(s.history_dropout), 1 / (1 - s.history_dropout), w.dropout_key,
           w.items, w.users, w.kept});
      return to_unit(w.users, w.directions, w.user_inverses);
    case SoftmaxStage::denominators:
      return run("softmax_denominators", {users, kGroupSize},
                 {static_cast<u32>(w.negatives), 1 / s.temperature, s.denominator_weight, w.control,
                  c.user_starts, c.target_weights, w.negative_weights, w.logits, w.history,
                  w.history.stride()});
    case SoftmaxStage::user_gradients:
      from_unit(w.directions, w.user_inverses, w.user_gradient);
      run("softmax_numerators", grid_of_items(entries),
          {entries, width, w.negatives, 1 / s.temperature, w.control, kLeastRemainder,
           c.entry_users, c.entry_items, c.target_weights, w.kept, w.users, w.user_inverses,
           w.items, w.slopes, w.extras});
      return run("user_gradients", grid_of_fours(users, width),
                 {users, width, w.negatives, c.user_starts, c.entry_items, w.slopes, w.extras,
                  w.users, w.items, w.user_gradient, w.control, w.history, w.history.stride()});
    case SoftmaxStage::item_gradients:
      run("item_gradients", grid_of_fours(chosen, width),
          {chosen, width, w.negatives, c.item_starts, c.item_entries, c.entry_users, w.slopes,
           w.kept, w.users, w.user_gradient, w.item_gradient});
      return from_unit(w.items, w.item_inverses, w.item_gradient);
  }
}

}  // namespace

u64 sampled_softmax_scratch(u64 users, u64 items, u64 negatives, u64 entries, u64 width) {
  return checked_product(users, width + negatives + 1) + items + 4 * entries +
         7 * kScratchAlignment;
}

void sampled_softmax(Device& device, const SoftmaxSettings& settings, const Choices& choices,
                     const SoftmaxTensors& tensors) {
  const SoftmaxWork work = checked_softmax_work(settings, choices, tensors);
  const auto run = [&](SoftmaxStage stage, std::string_view name, u64 flops, u64 elements) {
    profiled(device, op_event(name, flops, elements), [&] {
      if (device.host()) return cpu::softmax_stage(device.threads(), stage, work);
      launch_softmax_stage(device, stage, work);
    });
  };
  const u64 entry_elements = work.kept.size() * work.users.columns();
  const u64 item_elements = work.items.size();
  const Tensor negatives = work.items.slice_rows(0, work.negatives);

  run(SoftmaxStage::unit_items, "unit items", 3 * item_elements, 2 * item_elements);
  run(SoftmaxStage::pool_users, "pool histories", 2 * entry_elements, entry_elements);
  matmul(device, work.directions, negatives, work.logits, {.transpose_b = true});
  run(SoftmaxStage::denominators, "softmax denominators", 4 * work.logits.size(),
      2 * work.logits.size());
  matmul(device, work.logits, negatives, work.user_gradient);
  matmul(device, work.logits, work.directions, work.item_gradient.slice_rows(0, work.negatives),
         {.transpose_a = true});
  run(SoftmaxStage::user_gradients, "user gradients", 4 * entry_elements, entry_elements);
  run(SoftmaxStage::item_gradients, "item gradients", 4 * (entry_elements + item_elements),
      2 * item_elements);
}

void draw_negatives(Device& device, const Tensor& starts, u32 first, const Tensor& key,
                    const Tensor& rows, const Tensor& weights) {
  constexpr std::string_view op = "draw_negatives";
  require_room(op, "the starts", starts, 2);
  require_size(op, "the key", key, 1);
  require_contiguous(op, "the rows", rows);
  require_size(op, "the weights", weights, rows.size());
  require(std::max(rows.size(), starts.size()) < kMaxDimension, "{}: cannot draw {} from {}", op,
          rows.size(), starts.size() - 1);
  profiled(device, op_event("draw negatives", 0, 2 * rows.size()), [&] {
    launch(device, op_kernels(), op, grid_of_items(rows.size()),
           {static_cast<u32>(rows.size()), starts, static_cast<u32>(starts.size() - 1), first, key,
            rows, weights});
  });
}

}  // namespace weft
