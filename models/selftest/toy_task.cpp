#include "weft/models/selftest/toy_task.h"

#include "weft/models/step/dataset_arrays.h"
#include "weft/runtime/random.h"

namespace weft {
namespace {

constexpr u32 kToyNumbers = 3;
constexpr u64 kToyClasses = 3;

float toy_target(Task task, float score) {
  if (task == Task::regression) return score;
  if (task == Task::binary) return score > 0 ? 1 : 0;
  return score < -0.5F ? 0 : score < 0.5F ? 1 : 2;
}

}  // namespace

ToyTask::ToyTask(Task task, u64 rows, bool shared_table, u64 height) : task(task) {
  shape = {{{211 * height, 37, 13 * height}, {{0}, {1}, {2, Pooling::mean}, {1}}}, kToyNumbers};
  if (!shared_table) {
    shape.ids.table_rows.push_back(5);
    shape.ids.fields.back().table = 3;
  }
  DatasetArrays arrays{rows};
  const Random effects(1);
  const Random draws(2);
  u64 draw = 0;
  for (u64 row = 0; row < rows; ++row) {
    float score = draws.symmetric(draw++, 0.3F);
    std::vector<u32> bag;
    for (const IdField& field : shape.ids.fields) {
      const bool pooled = field.pooling != Pooling::none;
      for (u64 left = pooled ? draws.bits(draw++) % 4 : 1; left > 0; --left) {
        // Squaring makes the low ids hot.
        const float place = draws.uniform(draw++);
        const auto id =
            static_cast<u32>(place * place * static_cast<float>(shape.ids.table_rows[field.table]));
        (pooled ? bag : arrays.ids).push_back(id);
        score += effects.stream(field.table).symmetric(id, pooled ? 0.3F : 1);
      }
    }
    arrays.add_bag(0, bag);
    for (u32 number = 0; number < kToyNumbers; ++number)
      score += arrays.numbers.emplace_back(draws.symmetric(draw++, 1)) / 2;
    arrays.targets.push_back(toy_target(task, score));
  }
  data = arrays.release();
}

Network ToyTask::network(const std::string& name, float dropout) const {
  return build_network({.name = name,
                        .outputs = task == Task::multiclass ? kToyClasses : 1,
                        .embedding_sizes = {6},
                        .hidden = {19, 9},
                        .bottom = {7},
                        .number_pieces = 3,
                        .dropout = dropout},
                       shape);
}

LearnerSettings ToyTask::settings(OptimizerKind kind, u64 batch_size) const {
  // A large epsilon keeps the adaptive rules from blowing rounding errors up to whole steps.
  const OptimizerGroup group{{.kind = kind, .weight_decay = 0.001F, .epsilon = 0.01F},
                             kind == OptimizerKind::sgd ? 0.2F : 0.02F};
  return {.loss = loss_for(task),
          .optimizer = {group, group},
          .batch_size = batch_size,
          .id_dropout = 1,
          .seed = 5};
}

}  // namespace weft
