#pragma once

#include <vector>

#include "weft/models/architectures.h"
#include "weft/models/learner.h"

namespace weft {

/// A small generated problem that has every kind of input, for checking that training works.
struct ToyTask {
  /// Three id fields and a bag, three numbers, and targets that depend on them all. With
  /// `shared_table`, two of the fields use one table. `height` multiplies the rows of the first
  /// field's table and of the bag's.
  ToyTask(Task task, u64 rows, bool shared_table = false, u64 height = 1);

  /// A small network of this name that fits the task.
  Network network(const std::string& name, float dropout = 0) const;
  /// With id dropout and weight decay, and under which runs on two devices stay close.
  LearnerSettings settings(OptimizerKind kind, u64 batch_size) const;

  Task task;
  InputShape shape;
  Dataset data;
};

}  // namespace weft
